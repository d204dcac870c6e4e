"""How long jobs report to a front end, and how a front end stops them."""

import math
import time
from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with (stage, done, total); a total of 0 means unknown. It raises to stop the job."""


class Cancelled(BaseException):
    """Raised from a progress callback. Like Ctrl+C, it passes through `except Exception`."""


def silent(stage: str, done: int, total: int) -> None:
    """Ignore a report of progress. This is the default callback."""


def labelled(label: str, progress: Progress) -> Progress:
    """Put a label before each stage, for work that is done more than once."""
    return lambda stage, done, total: progress(
        f"{label}: {stage[0].lower()}{stage[1:]}", done, total
    )


class Pace:
    """Puts progress into words, with the time that its stage has left."""

    def __init__(self) -> None:
        self._stage: tuple[str, int] | None = None
        self._started = 0.0
        self._done_at_start = 0

    def describe(self, stage: str, done: int, total: int, bar_cells: int = 20) -> str:
        """Return the stage with a bar, a percentage and, once it can be judged, the time left."""
        now = time.monotonic()
        if (stage, total) != self._stage or done < self._done_at_start:
            self._stage, self._started, self._done_at_start = (stage, total), now, done
        if not total:
            return f"{stage}…"
        done = min(done, total)
        filled = bar_cells * done // total
        words = f"{stage} {'━' * filled}{'┄' * (bar_cells - filled)} {100 * done // total}%"
        if done == self._done_at_start or now - self._started < 0.5:
            return words
        left = math.ceil((now - self._started) * (total - done) / (done - self._done_at_start))
        return f"{words}, {left} s left" if left < 100 else f"{words}, {round(left / 60)} min left"
