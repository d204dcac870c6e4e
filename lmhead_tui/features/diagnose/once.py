"""Work out a fact about a checkpoint once, however many rules ask for it."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar, cast

from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.evidence import CannotCheckError, Evidence

Subject = TypeVar("Subject", bound=Evidence)
Fact = TypeVar("Fact")


def once(find: Callable[[Subject], Fact]) -> Callable[[Subject], Fact]:
    """Like `cached_property`, for a function in another file. A failure is remembered too."""
    key = f"{find.__module__}.{find.__name__}"

    @wraps(find)
    def remembered(subject: Subject) -> Fact:
        if key not in (held := vars(subject)):
            try:
                held[key] = find(subject)
            except (CannotCheckError, LmheadError) as error:
                held[key] = error
        if isinstance(held[key], Exception):
            raise held[key]
        return cast("Fact", held[key])

    return remembered
