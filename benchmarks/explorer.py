"""The explorer's time to first paint and time per key, through a real pseudo-terminal.

python -m benchmarks.explorer [MODEL] [--size 200x60]

Without MODEL it opens a generated head of 262,144 rows.
"""

import argparse
import fcntl
import os
import select
import statistics
import struct
import subprocess
import sys
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.measuring import (
    empty_folders,
    generated_model,
    print_headings,
    print_row,
    run_module,
)

ROWS, WIDTH = 262_144, 256
OPENINGS, PRESSES = 5, 60
QUIET_SECONDS = 0.06
PAGE_DOWN = "\x1b[6~"
# What is timed: the keys that lead there, and those that are then pressed in turn.
KEYS = {
    "Next vector": ("2", ["j"]),
    "Next token in the glitch list": ("4", ["j"]),
    "A page of the glitch list": ("", [PAGE_DOWN]),
    "Its last and first row": ("", ["G", "g"]),
    "Flag, on disk before it shows": ("", ["m"]),
    "A letter of a search": (":tokens\r/", [*"ten", *"\x7f" * 3]),
}


class Terminal:
    def __init__(self, screen: int) -> None:
        self._screen = screen

    def wait_for(self, text: str) -> None:
        shown = b""
        while text.encode() not in shown:
            shown += os.read(self._screen, 1 << 16)

    def press(self, keys: str) -> tuple[float, int]:
        """Seconds until the last byte of the answer, and its size."""
        started = answered = time.perf_counter()
        os.write(self._screen, keys.encode())
        size = 0
        while select.select([self._screen], [], [], QUIET_SECONDS if size else 1)[0]:
            size, answered = size + len(os.read(self._screen, 1 << 16)), time.perf_counter()
        return answered - started, size


@contextmanager
def opened(model: str, columns: int, lines: int) -> Iterator[Terminal]:
    screen, device = os.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
    settings = os.environ | {"TERM": "xterm-256color", "COLUMNS": "", "LINES": ""}
    process = subprocess.Popen([sys.executable, "-m", "lmhead_tui", model], env=settings, **streams)
    os.close(device)
    try:
        (terminal := Terminal(screen)).wait_for("VCS")
        yield terminal
    finally:
        process.kill()
        process.wait()
        os.close(screen)


def measure(model: str, columns: int, lines: int) -> None:
    run_module("lmhead_tui", "analyze", model)
    paints = []
    for _ in range(OPENINGS):
        started = time.perf_counter()
        with opened(model, columns, lines):
            paints.append(time.perf_counter() - started)
    print(f"\nFirst paint at {columns}x{lines}: {statistics.median(paints):.2f} s")
    print_headings("Key", "Median", "95th percentile", "Bytes sent")
    with opened(model, columns, lines) as terminal:
        for name, (way_there, keys) in KEYS.items():
            terminal.press(way_there)
            answers = [terminal.press(keys[n % len(keys)]) for n in range(PRESSES)]
            times = statistics.quantiles([1000 * seconds for seconds, _ in answers], n=20)
            size = statistics.median(size for _, size in answers)
            print_row(name, f"{times[9]:.1f} ms", f"{times[18]:.1f} ms", f"{size:,.0f}")


def measure_generated(sizes: list[str]) -> None:
    with empty_folders(), generated_model(ROWS, WIDTH) as folder:
        for size in sizes:
            measure(str(folder), *map(int, size.split("x")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", metavar="MODEL")
    parser.add_argument("--size", nargs="+", default=["80x24", "200x60"])
    given = parser.parse_args()
    if given.model is None:
        measure_generated(given.size)
        return
    with empty_folders():
        for size in given.size:
            measure(given.model, *map(int, size.split("x")))


if __name__ == "__main__":
    main()
