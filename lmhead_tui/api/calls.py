"""What every public function and method does around its work."""

import functools
import inspect
import re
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

_KEYWORDS: set[str] = set()
"""Of every public function. Only these are taken for flags in a message."""
_RENAMED = {"checkpoint": "checkpoints", "revision": "revisions", "from": "source"}
_METHODS = {"analyze": "summary", "import": "import_decisions", "reviews": "review"}
_FLAG = re.compile(r"(?<![\w/.'\"-])--([a-z][a-z-]*[a-z])(?![\w/-])")
_COMMAND = re.compile(r"`lmhead ([a-z]+)((?: [^`]*)?)`")
_FLAG_AND_VALUE = re.compile(r"--([a-z-]+)(?: ([a-z][\w.]*))?")


def public(function: Callable[_P, _Result]) -> Callable[_P, _Result]:
    """Checks the arguments' types, and words errors for Python and not for the command line."""
    signature = inspect.signature(function)
    _KEYWORDS.update(signature.parameters)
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
            error.args = (in_python_terms(str(error)),)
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
    """What a command would say on stderr. The warning points at the line that called the API."""
    for sentence in sentences:
        warnings.warn(in_python_terms(sentence), stacklevel=4)


def in_python_terms(message: str) -> str:
    """--max-drift becomes `max_drift`, and `lmhead tokens --search` `audit.tokens(search=...)`."""
    return _FLAG.sub(_keyword, _COMMAND.sub(_method, message))


def _keyword(flag: re.Match[str]) -> str:
    name = _keyword_of(flag[1])
    return f"`{name}`" if name in _KEYWORDS else flag[0]


def _keyword_of(flag: str) -> str:
    return _RENAMED.get(flag, flag.replace("-", "_"))


def _method(command: re.Match[str]) -> str:
    if command[1] in ("cache", "explore"):
        return command[0]
    keywords = [
        f"{_keyword_of(flag)}={value!r}" if value else f"{_keyword_of(flag)}=..."
        for flag, value in _FLAG_AND_VALUE.findall(command[2])
    ]
    return f"`audit.{_METHODS.get(command[1], command[1])}({', '.join(keywords)})`"


def _late_types() -> dict[str, type]:
    """matplotlib is loaded only to draw, so its `Figure` is not there to be looked up."""
    return {"Figure": object}
