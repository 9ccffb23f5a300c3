"""Options that several commands share."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path, readable=False)

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
force = click.option("--force", is_flag=True, help="Replace an existing file.")
model = click.option(
    "--model", "model_path", type=PATH, metavar="FILE", help="Default: the last one trained."
)
backbone = click.option(
    "--backbone", type=PATH, metavar="FOLDER", help="Where a dinov2 model's backbone is now."
)
report = click.option(
    "--report", type=PATH, metavar="FILE.html", help="Write a page of charts and pictures."
)
