"""One self-contained HTML page about a model and its scores."""

import base64
import io
from pathlib import Path

import numpy as np
from PIL import Image

from catdog.errors import SettingError
from catdog.evaluation import Evaluation
from catdog.extras import require
from catdog.progress import printable, say
from catdog.report.facts import accuracy_with_interval, model_facts, percent
from catdog.storage import atomic_write, check_replaceable, check_writable

SIGNATURE = b'<meta name="generator" content="catdog">'
MISTAKES_SHOWN, PHOTO_SIZE = 24, 128


def check_report(path: Path, force: bool) -> None:
    """Everything that could stop `write_report`, to be checked before the slow work."""
    require("plot", "--report")
    if path.suffix.lower() not in (".html", ".htm"):
        raise SettingError(f"--report takes a name that ends in .html, not {path}")
    check_replaceable(path, force, SIGNATURE)
    check_writable(path)


def write_report(result: Evaluation, path: Path) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from catdog.report.charts import COLOURS, draw_charts

    model, pictures, scores = result.model, result.pictures, result.scores
    wrong = np.flatnonzero((scores > 0) != (pictures.y > 0))
    worst = wrong[np.argsort(-np.abs(scores[wrong]))][:MISTAKES_SHOWN]
    shown = (
        pictures[worst].pixels(PHOTO_SIZE)
        if pictures.paths is not None and len(worst)
        else pictures.thumbnails[worst]
    )
    weights = None
    if model.features.name == "pixels" and model.kernel.name == "linear":
        w = model.weights.reshape(32, 32, 3)
        weights = _png((127.5 + 127.5 * w / (np.abs(w).max() or 1)).astype(np.uint8))

    environment = Environment(
        loader=PackageLoader("catdog.report", "."), autoescape=True, undefined=StrictUndefined
    )
    environment.filters.update(percent=percent, printable=printable, png=_png)
    page = environment.get_template("page.html").render(
        classes=model.classes,
        colours=COLOURS,
        data=result.data,
        metrics=result.metrics,
        accuracy=accuracy_with_interval(vars(result.metrics)),
        facts=model_facts(model),
        charts={name: _data_url("svg+xml", svg) for name, svg in draw_charts(result).items()},
        mistakes=list(
            zip(shown, pictures.y[worst], scores[worst], pictures.names[worst], strict=True)
        ),
        nearest=list(
            zip(model.nearest_pictures, model.nearest_y, model.nearest_scores, strict=True)
        ),
        weights=weights,
    )
    with atomic_write(path) as file:
        file.write(page.encode(errors="backslashreplace"))
    say(f"Wrote {path}")


def _png(pixels: np.ndarray) -> str:
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return _data_url("png", file.getvalue())


def _data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
