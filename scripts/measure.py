"""What the benchmark scripts share: running a process, and printing a table."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import psutil

CATDOG = [sys.executable, "-m", "catdog"]
DATA = Path(os.environ.get("CATDOG_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@dataclass
class Run:
    seconds: float
    peak_mb: float
    output: str


def run(*command: object, limit: float = 3600, watch_memory: bool = True) -> Run | None:
    """None if it took longer than `limit` seconds. Memory is sampled every 20 ms."""
    with TemporaryFile("w+") as output, TemporaryFile("w+") as messages:
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=messages)
        while watch_memory and process.poll() is None:
            if time.perf_counter() - start > limit:
                process.kill()
                process.wait()
                return None
            with suppress(psutil.Error):
                peak = max(peak, psutil.Process(process.pid).memory_info().rss)
            time.sleep(0.02)
        status = process.wait()
        seconds = time.perf_counter() - start
        output.seek(0)
        messages.seek(0)
        if status:
            sys.exit(f"{command[:6]} failed:\n{messages.read()}")
        return Run(seconds, peak / 1e6, output.read())


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")
