"""Lines of styled text. They are never parsed as markup, so a token cannot act on them.

The styles are the terminal's own sixteen colours, which suit its background, light or dark.
"""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style

Line = list[Segment]

PLAIN = Style()
BOLD = Style(bold=True)
DIM = Style(dim=True)
CURSOR = Style(reverse=True, color="default", dim=False)
TAB_IN_VIEW = Style(reverse=True, bold=True, color="cyan")
ACCENT = Style(color="cyan")
KEY = Style(color="cyan", bold=True)
SECOND = Style(color="blue")
GOOD = Style(color="green")
ALERT = Style(color="red", bold=True)
WARNING = Style(color="yellow")
SENSITIVE = Style(color="magenta")

_EIGHTHS = " ▏▎▍▌▋▊▉"


def line(*parts: str | tuple[str, Style] | Line) -> Line:
    """Join parts into a line. Their text must have been through `literal` if it is untrusted."""
    joined: Line = []
    for part in parts:
        if isinstance(part, list):
            joined += part
        else:
            joined.append(Segment(part, PLAIN) if isinstance(part, str) else Segment(*part))
    return joined


def width_of(text: Line) -> int:
    """Count the cells that a line takes."""
    return sum([cell_len(segment.text) for segment in text])


def fit(text: Line, width: int, right: bool = False) -> Line:
    """Make a line exactly `width` cells wide, by padding it or cutting it with an ellipsis."""
    room = width - width_of(text)
    if room < 0:
        return (
            [*Segment.adjust_line_length(text, width - 1), Segment("…", DIM)] if width > 0 else []
        )
    padding = Segment(" " * room, PLAIN)
    return [padding, *text] if right else [*text, padding]


def spread(left: Line, right: Line, width: int) -> Line:
    """Put `right` against the right edge, and cut `left` if both do not fit."""
    return fit(left, width - width_of(right) - 1) + line(" ", right)


def restyled(text: Line, style: Style) -> Line:
    """Lay a style over a whole line."""
    return [Segment(segment.text, (segment.style or PLAIN) + style) for segment in text]


def side_by_side(blocks: Sequence[Sequence[Line]], width: int, gap: str = " ") -> list[Line]:
    """Lay blocks of lines beside each other, each `width` cells wide."""
    return [
        line(*(part for text in row for part in (fit(text or [], width), (gap, DIM))))[:-1]
        for row in zip_longest(*blocks)
    ]


def wrapped(text: str, width: int, style: Style = PLAIN) -> list[Line]:
    """Break text between words, into lines of at most `width` cells."""
    rows = [""]
    for word in (piece for w in text.split(" ") for piece in chop_cells(w, max(width, 2))):
        if rows[-1] and cell_len(rows[-1]) + 1 + cell_len(word) > width:
            rows.append(word)
        else:
            rows[-1] += f" {word}" if rows[-1] else word
    return [line((row, style)) for row in rows]


def facts(pairs: Iterable[tuple[str, str | Line]], width: int) -> list[Line]:
    """Draw names and values in two columns. A value that is a string is wrapped."""
    listed = list(pairs)
    indent = max((len(name) for name, _ in listed), default=0) + 2
    return [
        line((("" if place else name).ljust(indent), DIM), row)
        for name, value in listed
        for place, row in enumerate(
            wrapped(value, width - indent) if isinstance(value, str) else [value]
        )
    ]


def bar(share: float, width: int, style: Style = ACCENT) -> Line:
    """Draw a bar that fills `share` of `width` cells."""
    full, part = divmod(round(8 * width * min(max(share, 0), 1)), 8)
    return line((("█" * full + _EIGHTHS[part]).ljust(width)[:width], style))
