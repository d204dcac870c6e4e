"""The `lmhead` process."""

import gc
import io
import os
import signal
import sys
import traceback
from typing import Any

from lmhead_tui.errors import LmheadError


class _Output(io.FileIO):
    """A stream whose failed writes do not end in exit code 1, which means a failed check.

    That is the code that typer and rich would give them.
    """

    failed = False

    def write(self, data: Any) -> int:
        """Write the bytes. A closed pipe ends the process, and other failures are raised once."""
        try:
            return len(data) if self.failed else super().write(data)
        except BrokenPipeError:
            # The signal stays ignored until now, or a dropped download would end the process.
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            signal.raise_signal(signal.SIGPIPE)
            raise
        except OSError as error:
            self.failed = True
            raise LmheadError(f"Cannot write the output: {error.strerror}.") from error


def _utf8_stream(descriptor: int) -> io.TextIOWrapper:
    """Open the stream in UTF-8 whatever the locale says, since SSH often gets that wrong."""
    buffer = io.BufferedWriter(_Output(descriptor, "w", closefd=False))
    by_line = descriptor == 2 or os.isatty(descriptor)
    return io.TextIOWrapper(buffer, "utf-8", "backslashreplace", line_buffering=by_line)


def run() -> None:
    """Set up the process's streams, and run the command line."""
    # Imports make many objects that never die. Collecting less often speeds up the start,
    # the keys and the exit.
    gc.set_threshold(500_000)
    sys.stdout, sys.stderr = _utf8_stream(1), _utf8_stream(2)
    if sys.__stderr__:  # Textual draws through this one.
        sys.__stderr__.reconfigure(encoding="utf-8", errors="backslashreplace")
    from lmhead_tui.cli import main

    try:
        main()
    except Exception:  # noqa: BLE001 - Python's own exit code, 1, would read as a failed check.
        traceback.print_exc()
        sys.exit(os.EX_SOFTWARE)
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
