"""How long jobs report to a front end, and how a front end stops them."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with (stage, done, total); a total of 0 means unknown. It raises to stop the job."""


class Cancelled(BaseException):
    """Raised from a progress callback. Like Ctrl+C, it passes through `except Exception`."""


def silent(stage: str, done: int, total: int) -> None:
    """The progress callback of a caller who is not watching."""
