"""Long work in a thread, with its progress in words and a way to stop it."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from lmhead_tui.progress import Cancelled, Pace, Progress

_REPORT_SECONDS = 0.2
THREAD_NAME = "lmhead job"


class Job:
    """`post` hands a call to the screen's thread. `ended` gets the result or the exception."""

    def __init__(
        self,
        work: Callable[[Progress], Any],
        post: Callable[[Callable[[], None]], None],
        ended: Callable[["Job", Any], None],
    ) -> None:
        self.status = "Starting…"
        self._work, self._post, self._ended = work, post, ended
        self._pace = Pace()
        self._reported = ("", 0.0)
        self._cancelled = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name=THREAD_NAME, daemon=True).start()

    def cancel(self) -> None:
        self._cancelled.set()

    def _run(self) -> None:
        try:
            outcome = self._work(self._progress)
        except (Cancelled, Exception) as error:  # noqa: BLE001 - raised again by the screen.
            outcome = error
        self._post(partial(self._ended, self, outcome))

    def _progress(self, stage: str, done: int, total: int) -> None:
        if self._cancelled.is_set():
            raise Cancelled
        self.status = self._pace.describe(stage, done, total)
        if stage != self._reported[0] or time.monotonic() > self._reported[1] + _REPORT_SECONDS:
            self._reported = stage, time.monotonic()
            self._post(lambda: None)  # Whatever is posted ends in a redraw.
