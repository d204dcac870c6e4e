"""A line of progress under the running cell of a notebook. Anywhere else it shows nothing."""

import html
import sys
import time
from typing import Any

from lmhead_tui.progress import Pace
from lmhead_tui.vocabulary.literal import literal

_QUIET_SECONDS = 0.3


class _Line:
    """A progress line that appears after a moment, and is redrawn a few times a second."""

    def __init__(self) -> None:
        self._pace = Pace()
        self._due = time.monotonic() + _QUIET_SECONDS
        self._handle: Any = None

    def show(self, stage: str, done: int, total: int) -> None:
        """Redraw the line, unless it was drawn a moment ago."""
        words = literal(self._pace.describe(stage, done, total))
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _QUIET_SECONDS
            self._draw({"text/plain": words, "text/html": f"<code>{html.escape(words)}</code>"})

    def clear(self) -> None:
        """Blank the line, if it was ever drawn."""
        if self._handle:
            self._draw({"text/plain": "", "text/html": ""})

    def _draw(self, content: dict[str, str]) -> None:
        if self._handle:
            self._handle.update(content, raw=True)
        else:
            display = sys.modules["IPython.display"].display
            self._handle = display(content, raw=True, display_id=True)


_lines: list[_Line] = []


def notebook_progress(stage: str, done: int, total: int) -> None:
    if not _lines and _in_notebook():
        _lines.append(_Line())
    for line in _lines:
        line.show(stage, done, total)


def clear_progress() -> None:
    while _lines:
        _lines.pop().clear()


def _in_notebook() -> bool:
    """IPython is never imported here: a notebook's kernel has done that."""
    shell = sys.modules["IPython"].get_ipython() if "IPython.display" in sys.modules else None
    return hasattr(shell, "kernel")
