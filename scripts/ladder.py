"""Train each config from a cold cache, and print the README's table and its details.

python scripts/ladder.py [CONFIG...]    needs `catdog download`, and for dinov2 its extra
"""

import json
import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import CATDOG, DATA, header, row, run

from catdog.datasets import cifar


def main(configs: list[str], scratch: Path) -> None:
    data, sample = cifar.data_path(), cifar.samples_folder() / "cat-1.png"
    os.environ["CATDOG_HOME"] = str(scratch)
    shutil.copy(data, scratch)
    details = []
    header(
        "`--config`",
        "CIFAR-10 test (95% interval)",
        "Photos: cats",
        "Photos: dogs",
        "Training",
        "Model",
    )
    for config in configs:
        cold, warm = (run(*CATDOG, "train", "--config", config, "--json") for _ in range(2))
        test = json.loads(cold.output)["test"]
        photos = json.loads(run(*CATDOG, "evaluate", DATA / "photos", "--json").output)
        one = min(run(*CATDOG, "predict", sample, watch_memory=False).seconds for _ in range(3))
        row(
            f"`{config}`",
            "{:.2%} ({:.1%} to {:.1%})".format(test["accuracy"], *test["interval"]),
            *(f"{share:.1%}" for share in photos["recall"].values()),
            f"{cold.seconds:.0f} s",
            f"{(scratch / 'model.npz').stat().st_size / 1e6:.1f} MB",
        )
        errors = (f"{each['calibration_error']:.3f}" for each in (test, photos))
        details.append(
            [
                f"`{config}`",
                *errors,
                f"{cold.peak_mb:,.0f}",
                f"{warm.seconds:.0f} s",
                f"{one:.2f} s",
            ]
        )
    header(
        "`--config`",
        "Calibration error: CIFAR-10",
        "Photos",
        "Peak MB",
        "Training again",
        "One prediction",
    )
    for cells in details:
        row(*cells)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(sys.argv[1:] or ["linear", "rbf", "patches", "dinov2"], Path(temporary))
