"""Run the explorer as a process that always ends: on a key, a signal or a closed terminal.

Textual cannot shut down once its terminal is gone or stalled: its writer thread dies or blocks,
and its reader spins. So a watcher thread, which needs nothing of Textual, ends the process.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import NoReturn

from lmhead_tui.atomic import discard_drafts
from lmhead_tui.tui.app import Explorer
from lmhead_tui.tui.jobs import stop_all_jobs
from lmhead_tui.tui.widgets.screen import PaneScreen

_WATCH_SECONDS = 0.25
_GRACE_SECONDS = 1
"""How long a job has to stop, and how long Textual has to restore the terminal after a signal."""
_HUNG_UP = 128 + signal.SIGHUP


def run_explorer(first: Callable[[], PaneScreen]) -> int:
    """Open the explorer on the screen that `first` makes, and return the exit code."""
    app = Explorer(first)
    signalled: list[int] = []

    def on_signal(number: int, _: object) -> None:
        signalled.append(128 + number)
        app.post_step(lambda: app.exit(return_code=128 + number))

    def watch() -> None:
        while not signalled and _has_terminal():
            time.sleep(_WATCH_SECONDS)
        if _has_terminal():
            time.sleep(3 * _GRACE_SECONDS)
        _end_now(signalled[0] if signalled else _HUNG_UP)

    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, on_signal)
    threading.Thread(target=watch, name="lmhead watcher", daemon=True).start()
    try:
        app.run()
    finally:
        if not _has_terminal():
            _end_now(_HUNG_UP)
    # Textual gives 1 for a crash, which to a script means a failed check.
    code = os.EX_SOFTWARE if app.return_code == 1 else app.return_code or 0
    if not stop_all_jobs(_GRACE_SECONDS):
        _end_now(code, wait=0)  # A job is deep in torch, where Python's own shutdown would abort.
    return code


def _has_terminal() -> bool:
    """A terminal that has hung up stops answering as one, whether or not a signal was sent."""
    return sys.stdin.isatty()


def _end_now(code: int, wait: float = _GRACE_SECONDS) -> NoReturn:
    stop_all_jobs(wait)
    discard_drafts()
    os._exit(code)
