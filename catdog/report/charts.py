"""The report's charts. They hold no user text: class names stay in the page's HTML."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from catdog.evaluation import Evaluation
from catdog.metrics import reliability, roc_curve

COLOURS = ("#d55e00", "#0072b2")  # for y = −1 and +1; distinct under colour blindness too


def draw_charts(result: Evaluation) -> dict[str, bytes]:
    """SVG files by name."""
    scores, y, model = result.scores, result.pictures.y, result.model
    charts = {}

    @contextmanager
    def chart(name: str, x_label: str, y_label: str) -> Iterator[Axes]:
        figure = Figure(figsize=(4.6, 3.4), layout="constrained")
        axes = figure.subplots()
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.spines[["top", "right"]].set_visible(False)
        yield axes
        figure.savefig(file := io.BytesIO(), format="svg")
        charts[name] = file.getvalue()

    with chart("histogram", "score f(x)", "pictures") as axes:
        edges = np.linspace(min(scores.min(), -1.2), max(scores.max(), 1.2), 50).tolist()
        for label, colour in zip((-1, 1), COLOURS, strict=True):
            axes.hist(scores[y == label], edges, color=colour, alpha=0.6)
            axes.axvline(label, color="black", linestyle="--", linewidth=1)
        axes.axvline(0, color="black", linewidth=1)

    if len(set(y)) == 2:
        with chart("roc", "false positive rate", "true positive rate") as axes:
            false, true = roc_curve(scores, y)
            axes.plot([0, 1], [0, 1], ":", color="grey")
            axes.plot(false, true, color=COLOURS[1], label=f"area {np.trapezoid(true, false):.3f}")
            axes.legend(loc="lower right", frameon=False)

    with chart("calibration", "stated probability", "share that was right") as axes:
        claimed, observed, counts = reliability(scores, y, model.calibration)
        axes.plot([0.5, 1], [0.5, 1], ":", color="grey")
        axes.plot(claimed, observed, color=COLOURS[1], linewidth=1)
        axes.scatter(claimed, observed, 8 + 150 * counts / counts.max(), color=COLOURS[1])

    with chart("convergence", "check", "KKT violation") as axes:
        tolerance = model.settings["tol"]
        axes.semilogy(np.maximum(model.convergence, tolerance / 1000), ".-", color=COLOURS[1])
        axes.axhline(tolerance, color="black", linestyle="--", linewidth=1)
        axes.locator_params("x", integer=True)

    return charts
