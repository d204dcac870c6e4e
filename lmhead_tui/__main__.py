"""The `lmhead` process."""

import gc
import sys


def run() -> None:
    # Imports make many objects that never die. Looking through them again and again slows
    # the start, a key now and then, and the exit.
    gc.set_threshold(100_000)
    for stream in (sys.stdout, sys.stderr):  # Whatever the locale, which SSH often gets wrong.
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    from lmhead_tui.cli import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
