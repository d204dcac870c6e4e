"""How results look at a prompt and in a notebook: a short repr and an HTML table."""

import html
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

import numpy as np

from lmhead_tui.audit.views import Token
from lmhead_tui.vocabulary.literal import literal, token_or_blur
from lmhead_tui.wording import counted

_REPR_CHARACTERS, _VALUE_CHARACTERS, _CELL_CHARACTERS = 200, 70, 400
_REPR_ITEMS, _CELL_ITEMS, _TABLE_ROWS = 10, 12, 50
_TOKEN_FIELDS = {field.name for field in fields(Token)}
_TOKEN_SHOWN = ("id", "text", "kind", "glitch_score", "sensitive", "verdict")
# Jupyter would typeset whatever stands between two dollar signs.
_TABLE = '<table class="tex2jax_ignore mathjax_ignore">{}</table>'
_CELL = '<{0} style="text-align: left; unicode-bidi: isolate">{1}</{0}>'


def make_displayable(types: Iterable[type]) -> None:
    """Give result types a short repr and an HTML table, so that features need not."""
    for result_type in filter(is_dataclass, types):
        result_type.__repr__ = result_repr  # type: ignore[method-assign]
        result_type._repr_html_ = result_html  # type: ignore[attr-defined]


def result_repr(result: Any) -> str:
    parts: list[str] = []
    for name, value in _shown(result).items():
        if sum(map(len, parts)) > _REPR_CHARACTERS:
            parts.append("...")
            break
        if value is not None or name == "text":
            parts.append(f"{name}={_value_repr(value)}")
    return f"{type(result).__name__}({', '.join(parts)})"


def list_repr(results: Sequence[Any]) -> str:
    lines = [repr(one) for one in results[:_REPR_ITEMS]]
    more = len(results) - len(lines)
    return "[" + ",\n ".join(lines + [f"... {more:,} more"] * bool(more)) + "]"


def result_html(result: Any) -> str:
    """Render a result as a table with a row for each field. Lists become nested tables."""

    def content(name: str, value: object) -> str:
        if isinstance(value, list | tuple) and value and is_dataclass(value[0]):
            return list_html(value, _CELL_ITEMS)
        if isinstance(value, list | tuple) and value and isinstance(value[0], str):
            return "<br>".join(html.escape(_words(line)) for line in value[:_TABLE_ROWS])
        return result_html(value) if is_dataclass(value) else _cell(result, name, value)

    rows = (
        f"<tr>{_CELL.format('th', name)}{_CELL.format('td', content(name, value))}</tr>"
        for name, value in _fields(result).items()
    )
    return _TABLE.format("".join(rows))


def list_html(results: Sequence[Any], most: int = _TABLE_ROWS) -> str:
    """Render the first `most` results as a table with a row for each."""
    rows = [(one, _shown(one)) for one in results[:most]]
    names = [*dict.fromkeys(name for _, values in rows for name in values)]
    lines = ["".join(_CELL.format("th", name) for name in names)] + [
        "".join(_CELL.format("td", _cell(one, name, values.get(name))) for name in names)
        for one, values in rows
    ]
    if len(results) > most or not results:
        rest = f"and {len(results) - most:,} more" if results else "None"
        lines.append(f'<td colspan="{len(names) or 1}" style="text-align: left">{rest}</td>')
    return _TABLE.format("".join(f"<tr>{line}</tr>" for line in lines))


def _fields(result: Any) -> dict[str, Any]:
    return {field.name: getattr(result, field.name) for field in fields(result) if field.repr}


def _shown(result: Any) -> dict[str, Any]:
    """Return the fields to show. A token shows its main ones, and any that its subclass adds."""
    hidden = _TOKEN_FIELDS - {*_TOKEN_SHOWN} if isinstance(result, Token) else set()
    return {name: value for name, value in _fields(result).items() if name not in hidden}


def _value_repr(value: object) -> str:
    if isinstance(value, Enum):
        return repr(value.value)
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, np.ndarray):
        return f"<array {value.shape}>" if value.ndim else _value_repr(value.item())
    if is_dataclass(value):
        return f"{type(value).__name__}(...)"
    if isinstance(value, list | tuple | Mapping) and (len(value) > 3 or len(repr(value)) > 40):
        return f"<{counted(len(value), 'item')}>"
    return _cut(repr(value), _VALUE_CHARACTERS)


def _cell(result: Any, name: str, value: object) -> str:
    is_token_text = name == "text" and isinstance(result, Token)
    return html.escape(_words(result if is_token_text else value))


def _words(value: Any) -> str:
    """Describe a value in one line of escaped text."""
    if isinstance(value, Token):
        return token_or_blur(value.text)
    if is_dataclass(value):
        given = [(name, one) for name, one in _fields(value).items() if one not in (None, "", 0)]
        return _cut(", ".join(f"{name} {_words(one)}" for name, one in given), _CELL_CHARACTERS)
    if isinstance(value, Mapping):
        return _words([f"{key}: {_words(one)}" for key, one in value.items()])
    if isinstance(value, list | tuple):
        more = len(value) - _CELL_ITEMS
        return ", ".join(map(_words, value[:_CELL_ITEMS])) + f" and {more:,} more" * (more > 0)
    if isinstance(value, str):
        return _cut(literal(value), _CELL_CHARACTERS)
    return "" if value is None else _value_repr(value)


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
