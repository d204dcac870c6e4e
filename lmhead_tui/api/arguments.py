"""Refuse an argument of the wrong type at the door, before it fails somewhere deep."""

import numbers
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from lmhead_tui.errors import LmheadError
from lmhead_tui.wording import listed

File = str | os.PathLike[str]
Files = File | Sequence[File]
Words = str | Sequence[str]

_NAMES: dict[object, str] = {NoneType: "None", os.PathLike: "a path", Callable: "a function"}


def paths(files: Files) -> list[Path]:
    return [Path(files)] if isinstance(files, str | os.PathLike) else [*map(Path, files)]


def words(given: Words) -> list[str]:
    """Return the names as a list. A single string is one name."""
    return [given] if isinstance(given, str) else [*given]


def check_argument(name: str, value: object, annotation: Any) -> None:
    """Raise LmheadError unless `value` has the type that `annotation` gives."""
    if not _fits(value, annotation):
        wanted = listed([*dict.fromkeys(map(_in_words, _choices(annotation)))], "or")
        raise LmheadError(f"`{name}` takes {wanted}, and was given {_described(value)}.")


def _choices(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def _fits(value: object, annotation: Any) -> bool:
    return any(_is_a(value, choice) for choice in _choices(annotation))


def _is_a(value: object, wanted: Any) -> bool:
    """numpy's and torch's numbers count as numbers, and whatever can be looped over as a list."""
    origin = get_origin(wanted) or wanted
    if origin is Literal:
        return isinstance(value, str)  # Each feature names its own choices.
    if origin is int:
        return hasattr(value, "__index__")
    if origin is float:
        return isinstance(value, numbers.Real) or hasattr(value, "__float__")
    if origin in (Sequence, Iterable):
        if isinstance(value, list | tuple | set):
            return all(_fits(item, get_args(wanted)[0]) for item in value)
        return isinstance(value, Iterable)
    return origin is bool or isinstance(value, origin)


def _in_words(wanted: Any) -> str:
    origin = get_origin(wanted) or wanted
    if origin in (Sequence, Iterable):
        return "a list of those" if len(_choices(get_args(wanted)[0])) > 1 else "a list"
    if origin is Literal:
        return f"one of {', '.join(map(repr, get_args(wanted)))}"
    return _NAMES.get(origin) or _with_article(origin.__name__)


def _described(value: object) -> str:
    """Describe a value by its type alone, since its text may spell a hidden token."""
    if isinstance(value, list | tuple | set) and value:
        kinds = listed(sorted({type(item).__name__ for item in value}))
        return f"a {type(value).__name__} of {kinds}"
    return "None" if value is None else _with_article(type(value).__name__)


def _with_article(noun: str) -> str:
    return f"{'an' if noun[0].lower() in 'aeiou' else 'a'} {noun}"
