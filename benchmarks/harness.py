"""What the benchmarks share: where the data are, and timing a whole process."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
AAII = [sys.executable, "-m", "aaii"]


def reference(name: str) -> Path:
    """A file of the reference data."""
    if "AAII_REFERENCE_DATA" not in os.environ:
        sys.exit("Set AAII_REFERENCE_DATA to the folder that holds ovenbird/, zebra-finch/ and stowell-lists/.")
    return Path(os.environ["AAII_REFERENCE_DATA"]).absolute() / name


def workspace(name: str) -> Path:
    """A folder for generated inputs, kept between runs: under ``AAII_BENCHMARKS``, or the temporary folder."""
    folder = Path(os.environ.get("AAII_BENCHMARKS") or Path(tempfile.gettempdir()) / "aaii-benchmarks") / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def timed(command: Sequence[object]) -> Timing:
    """Wall time and peak memory of a process, from its start to its exit."""
    with tempfile.TemporaryFile("w+") as output, tempfile.NamedTemporaryFile("w+") as usage:
        began = time.perf_counter()
        # GNU time, because a child of this process would start with its peak memory already counted.
        done = subprocess.run(
            ["time", "-f", "%M", "-o", usage.name, *map(str, command)], stdout=output, stderr=output, check=False
        )
        seconds = time.perf_counter() - began
        output.seek(0)
        if done.returncode:
            sys.exit(f"{command} failed:\n{output.read()}")
        return Timing(seconds, int(usage.read()) / 1024, output.read())


def row(*cells: object) -> None:
    """Print a row of a Markdown table."""
    print(
        "| " + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )
