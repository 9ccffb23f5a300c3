"""Commands that use a model."""

import json
import sys
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import click

from catdog.cli import options, text
from catdog.errors import PictureError
from catdog.progress import progress_bar, say

PROGRESS_FROM = 20  # pictures; for fewer, importing the bar takes longer than the work


@click.command("save-model")
@click.argument("path", type=options.PATH)
@options.model
@click.option(
    "--with-pictures", is_flag=True, help="Keep thumbnails of your pictures, for reports."
)
@options.force
def save_model(path: Path, model_path: Path | None, with_pictures: bool, force: bool) -> None:
    """Write the model to one .npz or .onnx file."""
    from catdog.model import load

    model = load(model_path)
    model.save(path, force, with_pictures)
    text.show(f"Saved {path} ({path.expanduser().stat().st_size / 1e6:.2f} MB)")
    holds_pictures = model.features.name == "pixels" and len(model.support_rows)
    if holds_pictures and model.metrics["own_pictures"]:
        say("This model's support vectors are 32 x 32 copies of your pictures: share it with care.")


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@options.model
@options.backbone
@click.option(
    "--csv",
    "csv_path",
    type=options.PATH,
    metavar="FILE",
    help="Write a table instead; - is stdout.",
)
@options.force
@options.as_json
def predict(
    paths: tuple[str, ...],
    model_path: Path | None,
    backbone: Path | None,
    csv_path: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Classify pictures, and folders of pictures."""
    from catdog.datasets.files import expand
    from catdog.model import load
    from catdog.report.table import csv_writer

    if csv_path and as_json:
        raise click.UsageError("Give --csv or --json, not both.")
    model = load(model_path, backbone)
    sources = expand(paths)
    failed = 0
    with ExitStack() as stack:
        write_row = stack.enter_context(csv_writer(csv_path, force)) if csv_path else None
        outcomes = model.stream(sources)
        # Results that scroll past in a terminal are their own progress bar.
        if len(sources) >= PROGRESS_FROM and (csv_path or not sys.stdout.isatty()):
            bar = progress_bar("Predicting", len(sources), "file", iterable=outcomes)
            outcomes = iter(stack.enter_context(bar))
        for outcome in outcomes:
            if isinstance(outcome, PictureError):
                failed += 1
                say(f"Error: {outcome}")
            elif outcome and write_row:
                write_row(outcome)
            elif outcome and as_json:
                click.echo(json.dumps(vars(outcome)))
            elif outcome:
                text.show(text.prediction_line(outcome))
    if failed:
        sys.exit(1)


@click.command()
@click.argument("folder", type=options.PATH, required=False)
@options.model
@options.backbone
@options.report
@options.force
@options.as_json
def evaluate(
    folder: Path | None,
    model_path: Path | None,
    backbone: Path | None,
    report: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Score a model on class folders, or on CIFAR-10."""
    from catdog import evaluation
    from catdog.model import load
    from catdog.report.page import check_report, write_report

    if report:
        check_report(report, force)
    result = evaluation.evaluate(load(model_path, backbone), folder, verbose=True)
    if as_json:
        click.echo(json.dumps(asdict(result.metrics) | {"classes": result.model.classes}))
    else:
        text.show(*text.metrics_lines(result.metrics))
    if report:
        write_report(result, report)


@click.command()
@click.argument("model_path", metavar="[MODEL]", type=options.PATH, required=False)
@options.as_json
def info(model_path: Path | None, as_json: bool) -> None:
    """Say what a model is, and how good."""
    from catdog.model import load

    model = load(model_path)
    text.show(*([json.dumps(model.describe())] if as_json else text.model_lines(model)))
