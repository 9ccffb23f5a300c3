"""The textbook figure, from generated points and catdog's own solver."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from catdog.errors import SettingError
from catdog.extras import require
from catdog.storage import atomic_write, check_replaceable
from catdog.svm.estimator import SVM

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SIGNATURE = "catdog demo"
SIGNATURE_FIELD = {"png": "Software", "svg": "Title", "pdf": "Creator"}
EXTENT = 3.5


def write_demo(path: Path, force: bool) -> list[str]:
    """Draw the figure, and return a line about each fit."""
    require("plot", "demo")
    from matplotlib.figure import Figure

    if (kind := path.suffix.lower().removeprefix(".")) not in SIGNATURE_FIELD:
        raise SettingError(f"--output takes a name that ends in .png, .svg or .pdf, not {path}")
    check_replaceable(path, force, SIGNATURE.encode())

    rng = np.random.default_rng(3)
    y = np.repeat([-1, 1], 30)
    centres, noise = y[:, None] * np.array([1.0, 0.8]), rng.normal(size=(len(y), 2))
    angle = rng.uniform(0, 2 * np.pi, len(y))
    rings = np.where(y < 0, 0.6, 2.3)[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    panels = {
        "Hard margin, C = inf": (SVM("linear", np.inf, solver="qp"), 1.3 * centres + 0.5 * noise),
        "Soft margin, C = 1": (SVM("linear", 1, solver="qp"), centres + 0.85 * noise),
        "RBF kernel, C = 10": (SVM("rbf", 10, gamma=0.4, solver="qp"), rings + 0.3 * noise),
    }

    figure = Figure(figsize=(12, 4.8), layout="constrained")
    lines = []
    for axes, (title, (svm, points)) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        _draw(axes, svm.fit(points, y), points, y)
        axes.set_title(title)
        lines.append(f"{title}: {len(svm.support_)} support vectors, margin {svm.margin_:.3f}")
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False
    )
    with atomic_write(path) as file:
        figure.savefig(file, format=kind, dpi=100, metadata={SIGNATURE_FIELD[kind]: SIGNATURE})
    return lines


def _draw(axes: "Axes", svm: SVM, points: np.ndarray, y: np.ndarray) -> None:
    from catdog.report.charts import COLOURS

    across, up = np.meshgrid(*[np.linspace(-EXTENT, EXTENT, 200)] * 2)
    scores = svm.decision_function(np.column_stack([across.ravel(), up.ravel()])).reshape(up.shape)
    axes.contourf(
        across, up, scores, [-1e9, -1, 1, 1e9], colors=[COLOURS[0], "white", COLOURS[1]], alpha=0.1
    )
    axes.contour(
        across,
        up,
        scores,
        [-1, 0, 1],
        colors="black",
        linestyles=["--", "-", "--"],
        linewidths=[1, 1.6, 1],
    )
    for label, colour, marker in zip((-1, 1), COLOURS, "os", strict=True):
        axes.scatter(
            points[y == label, 0],
            points[y == label, 1],
            s=22,
            color=colour,
            marker=marker,
            label=f"y = {label:+d}".replace("-", "−"),
        )
    axes.scatter(
        points[svm.support_, 0],
        points[svm.support_, 1],
        s=130,
        facecolors="none",
        edgecolors="black",
        label="support vector",
    )
    axes.plot([], [], "k-", label="boundary, f(x) = 0")
    axes.plot([], [], "k--", linewidth=1, label="margins, f(x) = ±1")
    axes.set(xticks=[], yticks=[], aspect="equal", xlim=(-EXTENT, EXTENT), ylim=(-EXTENT, EXTENT))
