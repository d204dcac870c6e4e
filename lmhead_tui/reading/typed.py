"""The marks that people put round the items of a list when they type it."""

import re
from itertools import pairwise

_BULLET = re.compile(
    r"\A\s*(?:[-*+•◦▪‣●·–—>]|\d{1,6}[.)]|\(\d{1,6}\)|\(?[a-z]\))[ \t](?:\[[ xX]\] )?(?=.*\S)"
)
_NUMBER = re.compile(r"(\d{1,6})[-.):,;、\s]++(?=\D)")
_QUOTED = re.compile(r"(?:\*\*|['`‘“„«「])([^'`‘’“”]+?)(?:\*\*|['`’”“»」])")


def is_remark(line: str) -> bool:
    """Tell whether a line is a comment. A lone "#" is a token, and so is "#include"."""
    return bool(re.match(r'\s*"?#+ +\w', line))


def without_bullet(line: str) -> str:
    """Remove the dash or the number with which an item starts."""
    return _BULLET.sub("", line)


def without_numbering(lines: list[str]) -> list[str]:
    """Drop marks that could belong to one item, as in "1 x" or "-x", if the list repeats them."""
    numbered = [_NUMBER.match(line) for line in lines]
    numbers = [int(found[1]) for found in numbered if found]
    if numbers[:2] in ([0, 1], [1, 2]) and all(b in (a + 1, 1) for a, b in pairwise(numbers)):
        return [line[f.end() :] if f else line for line, f in zip(lines, numbered, strict=True)]
    starts = [line[0] for line in lines if line and not line.endswith((":", "]"))]
    if len(starts) > 1 and {*starts} in ({"-"}, {"•"}):
        return [line.removeprefix(starts[0]) for line in lines]
    return lines


def without_quotes(item: str) -> str:
    """Remove the quotes, or Markdown's bold or code marks, from around an item."""
    return quoted[1] if (quoted := _QUOTED.fullmatch(item)) else item
