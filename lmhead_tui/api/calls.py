"""What every public function and method does around its work."""

import functools
import inspect
import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import ParamSpec, TypeVar, get_type_hints

from lmhead_tui.api.arguments import check_argument
from lmhead_tui.api.progress import clear_progress
from lmhead_tui.api.results import with_results
from lmhead_tui.errors import LmheadError

_P = ParamSpec("_P")
_Result = TypeVar("_Result")

_HOW_TO_READ_FLAGS = (
    "In Python, each --flag is a keyword argument of the same name, and each `lmhead` command is "
    "a method of the audit."
)


def public(function: Callable[_P, _Result]) -> Callable[_P, _Result]:
    """Wrap an API function: check its arguments' types, and set the host's torch settings aside.

    Errors have the same text as on the command line, where every option has the same name.
    """
    signature = inspect.signature(function)
    # On first use, since a method's annotations may name its own class.
    annotations = functools.cache(lambda: get_type_hints(function, localns=_late_types()))

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _Result:
        for name, value in signature.bind(*args, **kwargs).arguments.items():
            if name in annotations():
                check_argument(name, value, annotations()[name])
        try:
            with _without_host_settings():
                return with_results(function(*args, **kwargs))
        except LmheadError as error:
            if " --" in f" {error}" or "`lmhead " in str(error):
                error.__notes__ = [_HOW_TO_READ_FLAGS]
            raise
        finally:
            clear_progress()

    return call


def _without_host_settings() -> AbstractContextManager[None]:
    if "torch" not in sys.modules:  # Then the host has changed nothing, and it is slow to import.
        return nullcontext()
    from lmhead_tui.compute.precision import standard_settings

    return standard_settings()


def warn(sentences: Iterable[str]) -> None:
    """Turn what a command would say on stderr into warnings, which point at the caller's line."""
    for sentence in sentences:
        warnings.warn(sentence, stacklevel=4)


def _late_types() -> dict[str, type]:
    """matplotlib is loaded only to draw, so its `Figure` is not there to be looked up."""
    return {"Figure": object}
