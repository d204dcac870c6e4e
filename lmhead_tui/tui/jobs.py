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
_threads: dict[threading.Thread, "Job"] = {}
Waiter = Callable[[Any], None]
"""Takes a job's result, or the exception that ended it."""


class Job:
    """One piece of work, which is in the list `listed` until it ends or is cancelled.

    `post` hands a call to the screens' thread. `Host.run_job` explains the other arguments.
    """

    def __init__(
        self,
        work: Callable[[Progress], Any],
        post: Callable[[Callable[[], None]], None],
        listed: list["Job"],
        background: bool,
        shared: object,
    ) -> None:
        self.status = "Starting…"
        self.background, self.shared = background, shared
        self.waiters: dict[object, Waiter] = {}
        """What to call at the end, for each screen that waits for the job."""
        self._work, self._post, self._listed = work, post, listed
        self._pace = Pace()
        self._reported = ("", 0.0)
        self.stopping = threading.Event()

    def start(self) -> None:
        """Begin the work in its own thread."""
        self._listed.append(self)
        thread = threading.Thread(target=self._run, name="lmhead job", daemon=True)
        _threads[thread] = self
        thread.start()

    def cancel(self) -> None:
        """Tell the waiters at once. The work stops the next time that it reports progress."""
        self.stopping.set()
        self._end(Cancelled())

    def _run(self) -> None:
        try:
            outcome = self._work(self._progress)
        except (Cancelled, LmheadError) as error:
            outcome = error
        except BaseException as error:  # noqa: BLE001 - a panic in a tokenizer is no Exception.
            outcome = _explained(error)
        self._post(partial(self._end, outcome))
        del _threads[threading.current_thread()]

    def _end(self, outcome: Any) -> None:
        if self in self._listed:
            self._listed.remove(self)
            for waiter in list(self.waiters.values()):
                waiter(outcome)

    def _progress(self, stage: str, done: int, total: int) -> None:
        if self.stopping.is_set():
            raise Cancelled
        self.status = self._pace.describe(stage, done, total)
        if stage != self._reported[0] or time.monotonic() > self._reported[1] + _REPORT_SECONDS:
            self._reported = stage, time.monotonic()
            self._post(lambda: None)  # Whatever is posted ends in a redraw.


def stop_all_jobs(seconds: float) -> bool:
    """Cancel every job, wait up to `seconds`, and say whether they have all ended."""
    deadline = time.monotonic() + seconds
    for job in _threads.copy().values():
        job.stopping.set()
    for thread in _threads.copy():
        thread.join(max(deadline - time.monotonic(), 0))
    return not _threads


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
