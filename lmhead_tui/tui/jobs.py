"""Long work in a thread, with its progress in words and a way to stop it."""

import threading
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Cancelled, Pace, Progress

_REPORT_SECONDS = 0.2
_running: set["Job"] = set()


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
        self._thread = threading.Thread(target=self._run, name="lmhead job", daemon=True)

    def start(self) -> None:
        """Begin the work in its own thread."""
        _running.add(self)
        self._thread.start()

    def cancel(self) -> None:
        """Stop the work the next time that it reports progress."""
        self._cancelled.set()

    def _run(self) -> None:
        try:
            outcome = self._work(self._progress)
        except (Cancelled, LmheadError) as error:
            outcome = error
        except BaseException as error:  # noqa: BLE001 - a panic in a tokenizer is no Exception.
            outcome = _explained(error)
        _running.discard(self)
        self._post(partial(self._ended, self, outcome))

    def _progress(self, stage: str, done: int, total: int) -> None:
        if self._cancelled.is_set():
            raise Cancelled
        self.status = self._pace.describe(stage, done, total)
        if stage != self._reported[0] or time.monotonic() > self._reported[1] + _REPORT_SECONDS:
            self._reported = stage, time.monotonic()
            self._post(lambda: None)  # Whatever is posted ends in a redraw.


def stop_all_jobs(seconds: float) -> bool:
    """Cancel every job, wait up to `seconds`, and say whether they have all ended."""
    deadline = time.monotonic() + seconds
    for job in _running.copy():
        job.cancel()
    while _running and time.monotonic() < deadline:
        time.sleep(0.02)
    return not _running


def _explained(error: BaseException) -> LmheadError:
    """Turn an unforeseen error into a message, so that it does not end the explorer."""
    from lmhead_tui.compute.memory import is_out_of_memory

    if is_out_of_memory(error):
        return LmheadError("There was not enough memory. Close other programs, and try again.")
    # The error's own text is left out, since it could spell a hidden token.
    place = traceback.extract_tb(error.__traceback__)[-1]
    return LmheadError(
        f"This failed with an unexpected {type(error).__name__} ({Path(place.filename).name}, line "
        f"{place.lineno}). Your review is safe. On the command line it prints the whole error."
    )
