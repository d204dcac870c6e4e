"""The list that methods return."""

from dataclasses import asdict, fields, is_dataclass, replace
from functools import cache
from typing import Any, Self, SupportsIndex, TypeVar, overload

from lmhead_tui.api.display import list_html, list_repr
from lmhead_tui.errors import LmheadError

_Item = TypeVar("_Item")


class Results(list[_Item]):
    """A list that prints briefly, shows as a table in a notebook, and becomes a DataFrame."""

    def __repr__(self) -> str:
        return list_repr(self)

    def _repr_html_(self) -> str:
        return list_html(self)

    @overload
    def __getitem__(self, index: SupportsIndex) -> _Item: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: SupportsIndex | slice) -> _Item | Self:
        if isinstance(index, slice):
            return type(self)(super().__getitem__(index))
        return super().__getitem__(index)

    def to_pandas(self) -> Any:
        """Return a DataFrame with a row for each result, and columns such as `positive.vcs`."""
        try:
            import pandas
        except ImportError:
            raise LmheadError("`to_pandas` needs pandas. Install it with pip.") from None
        return pandas.json_normalize([asdict(one) for one in self])  # type: ignore[call-overload]


def with_results(value: Any) -> Any:
    """Return `value` with each list of results in it, however deep, turned into `Results`."""
    if isinstance(value, list) and value and is_dataclass(value[0]):
        return Results(map(with_results, value))
    if not is_dataclass(value) or isinstance(value, type):
        return value
    nested = {
        name: with_results(one)
        for name, one in vars(value).items()
        if name in _field_names(type(value)) and (isinstance(one, list) or is_dataclass(one))
    }
    return replace(value, **nested) if nested else value


@cache
def _field_names(result_type: type) -> set[str]:
    return {field.name for field in fields(result_type)}
