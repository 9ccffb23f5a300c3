"""Commands that lead to a model."""

import json
from pathlib import Path
from typing import Any

import click

from catdog.cli import options, text
from catdog.progress import say


@click.command()
@click.option(
    "--from", "source", metavar="URL|ARCHIVE|FOLDER", help="The binary or python version."
)
def download(source: str | None) -> None:
    """Get the cats and dogs of CIFAR-10."""
    from catdog.datasets import cifar

    fetched = cifar.download(source, verbose=True)
    text.show(
        f"{'Verified and stored' if fetched else 'Already downloaded'}: {cifar.data_path()}",
        f"Pictures to try: {cifar.samples_folder()}",
    )


def _gamma(value: str) -> float | str:
    return value if value == "scale" else float(value)


@click.command()
@click.option("--config", metavar="NAME|FILE.toml", help="linear, rbf, patches, dinov2 or a file.")
@click.option("--data", type=options.PATH, metavar="FOLDER", help="Your own two class folders.")
@click.option("--features", metavar="pixels|patches|dinov2", help="What the SVM sees.")
@click.option("--kernel", metavar="linear|rbf|poly", help="The SVM's kernel.")
@click.option("-C", "C", type=float, metavar="NUMBER|inf", help="inf is the hard margin.")
@click.option("--gamma", type=_gamma, metavar="NUMBER|scale", help="For rbf and poly.")
@click.option("--degree", type=int, help="For poly.")
@click.option("--coef0", type=float, help="For poly.")
@click.option("--solver", metavar="qp|smo", help="qp is cvxopt.")
@click.option("--samples", type=int, metavar="N", help="Train on the first N images.")
@click.option("--tune", is_flag=True, help="Choose C and gamma by cross-validation.")
@click.option("--seed", type=int, help="For splits, folds and patch filters.")
@click.option("--memory-mb", type=float, help="The Gram matrix's budget. Default: 2048.")
@click.option("--backbone", metavar="NAME|FOLDER", help="For dinov2.")
@click.option("--input-size", type=int, help="For dinov2: a multiple of 14.")
@options.report
@options.force
@options.as_json
def train(
    config: str | None,
    data: Path | None,
    tune: bool,
    report: Path | None,
    force: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Fit an SVM and keep it as the current model."""
    from catdog.config import resolve
    from catdog.report.page import check_report, write_report
    from catdog.storage import check_writable, current_model_path
    from catdog.training import train_and_test

    settings = resolve(config, flags)
    check_writable(current_model_path())
    if report:
        check_report(report, force)
    result = train_and_test(settings, data, tune, verbose=True)
    model = result.model
    model.save(current_model_path(), force=True, with_pictures=True)
    if as_json:
        click.echo(json.dumps(model.describe()))
    else:
        text.show(*text.model_lines(model))
    if report:
        write_report(result, report)
    if settings.features == "pixels":
        say(
            "Pixels go only so far. Stronger: `catdog train --config patches` or `--config dinov2`."
        )


@click.command()
@click.option(
    "--output",
    "-o",
    type=options.PATH,
    default="svm-demo.png",
    metavar="FILE",
    help="PNG, SVG or PDF. Default: svm-demo.png.",
)
@options.force
def demo(output: Path, force: bool) -> None:
    """Draw the textbook figure from generated points."""
    from catdog.report.demo import write_demo

    text.show(*write_demo(output, force), f"Wrote {output}")
