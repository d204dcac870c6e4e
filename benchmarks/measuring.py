"""Run a process, and take its time and peak memory. Free of torch: a child inherits our peak."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

CPU_TIME = "BENCHMARK_CPU_TIME"
"""If this variable is set, seconds are those of the processor, which other work disturbs less."""


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float
    output: str


def run_module(*arguments: object) -> Measured:
    started = time.perf_counter()
    command = [sys.executable, "-m", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed.")
    seconds = time.perf_counter() - started
    if os.environ.get(CPU_TIME):
        seconds = usage.ru_utime + usage.ru_stime
    return Measured(seconds, usage.ru_maxrss * 1024 / 1e6, output)


@contextmanager
def empty_folders(names: Sequence[str] = ("CACHE", "DATA", "CONFIG")) -> Iterator[Path]:
    """Empty ones in place of lmhead's folders, so that the user's own are left alone."""
    with TemporaryDirectory() as folder:
        own = {f"LMHEAD_{name}_DIR": f"{folder}/{name}" for name in names}
        with patch.dict(os.environ, own):
            yield Path(folder)


@contextmanager
def generated_model(rows: int, width: int, untied: bool = False) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        run_module("benchmarks.generated", folder, rows, width, *["--untied"] * untied)
        yield Path(folder)


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_headings(*headings: str) -> None:
    print()
    print_row(*headings)
    print_row(*["---"] * len(headings))
