"""Results as lines for a terminal."""

from typing import TYPE_CHECKING, Any

import click

from catdog.progress import printable
from catdog.report.facts import accuracy_with_interval, model_facts, percent

if TYPE_CHECKING:
    from catdog.metrics import Metrics
    from catdog.model import Model, Prediction


def show(*lines: str) -> None:
    for line in lines:
        click.echo(printable(line))


def prediction_line(prediction: "Prediction") -> str:
    return (
        f"{prediction.path}: {prediction.label}  score {prediction.score:+.4f}  "
        f"probability {prediction.probability:.3f}"
    )


def model_lines(model: "Model") -> list[str]:
    facts = [f"{name:<19}{value}" for name, value in model_facts(model).items()]
    return _tuning_lines(model) + facts


def metrics_lines(metrics: "Metrics") -> list[str]:
    table = [["class", "precision", "recall", *(f"called {name}" for name in metrics.recall)]]
    for name, counts in zip(metrics.recall, metrics.confusion, strict=True):
        shares = percent(metrics.precision[name]), percent(metrics.recall[name])
        table.append([name, *shares, *map(str, counts)])
    return [
        f"Accuracy           {accuracy_with_interval(vars(metrics))}",
        f"Calibration error  {metrics.calibration_error:.3f}",
        "",
        *_aligned(table),
    ]


def _tuning_lines(model: "Model") -> list[str]:
    trials: list[dict[str, Any]] = model.metrics["tuning"]
    if not trials:
        return []
    costs = sorted({trial["C"] for trial in trials})
    rows: dict[str, list[str]] = {}
    for trial in trials:
        chosen = trial["C"] == model.settings["C"] and trial["gamma"] == model.settings.get("gamma")
        title = f"gamma {trial['gamma']:g}" if trial["gamma"] else "linear"
        rows.setdefault(title, [title]).append(("*" if chosen else "") + percent(trial["accuracy"]))
    table = [["", *(f"C {C:g}" for C in costs)], *rows.values()]
    return ["Cross-validated accuracy on the training data (* chosen)", *_aligned(table), ""]


def _aligned(table: list[list[str]]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in table]
