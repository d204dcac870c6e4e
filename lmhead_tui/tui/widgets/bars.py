"""The lines at the top and the foot of every screen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from textual import events

from lmhead_tui.tui.keymap import TABS
from lmhead_tui.tui.text import (
    ACCENT,
    BOLD,
    DIM,
    KEY,
    PLAIN,
    TAB_IN_VIEW,
    Line,
    fit,
    line,
    spread,
    width_of,
    wrapped,
)
from lmhead_tui.tui.widgets.canvas import Canvas
from lmhead_tui.tui.widgets.host import Host
from lmhead_tui.vocabulary.literal import literal

_MESSAGE_LINES = 14
"""Room at 80 x 24 for all of a ban list's warnings."""
_SHORTEST_NAME = 8


@dataclass(frozen=True)
class Heading:
    """What the two lines at the top of a screen say."""

    name: str
    """The model's name, which is cut to fit."""
    status: Line
    tabs: Sequence[str] = ()
    facts: Sequence[Line] = ()
    """For the right of the first line, most useful first. Those that do not fit are left out."""
    counts: Line = field(default_factory=list)
    """For the right of the second line."""


class Header(Canvas):
    """The model's name and the tabs, over one line of status."""

    DEFAULT_CSS = "Header { height: 2; padding: 0 1; }"

    def __init__(self, host: Host, heading: Callable[[], Heading]) -> None:
        super().__init__()
        self._host, self._heading = host, heading
        self._tab_columns: dict[str, range] = {}

    def draw(self, width: int, height: int) -> list[Line]:
        """Draw both lines. The name gives way to the tabs, and the status to the counts."""
        heading, right = self._heading(), line((self._host.keymap.label("help"), KEY), " help")
        name = line((literal(heading.name), BOLD))
        room = width - width_of(self._tabs(heading.tabs, 0)) - width_of(right) - 2
        left = line(fit(name, min(width_of(name), max(room, _SHORTEST_NAME))), " ")
        left += self._tabs(heading.tabs, width_of(left))
        facts: Line = []
        for fact in heading.facts:
            if width_of(left + facts + fact + right) + 4 > width:
                break
            facts += line(fact, "  ")
        return [spread(left, facts + right, width), spread(heading.status, heading.counts, width)]

    def on_click(self, event: events.Click) -> None:
        """Go to the tab that was clicked, or for the status line to the Status tab."""
        offset, host = event.get_content_offset(self), self._host
        if offset is None or host.form or host.question:
            return
        clicked = (tab for tab, columns in self._tab_columns.items() if offset.x in columns)
        if tab := "status" if offset.y else next(clicked, None):
            host.perform(TABS[tab])

    def _tabs(self, tabs: Sequence[str], start: int) -> Line:
        if not tabs:
            return []
        keys, current = self._host.keymap, self._host.explorer.current_tab
        drawn = line((keys.first_key("previous_tab"), KEY))
        for tab in tabs:
            column = start + width_of(drawn)
            self._tab_columns[tab] = range(column, column + len(tab) + 2)
            drawn += line((f" {tab.title()} ", TAB_IN_VIEW if tab == current else PLAIN))
        return line(drawn, (keys.first_key("next_tab"), KEY))


class Footer(Canvas):
    """Running jobs, then a message, a question or a form, or else the most useful keys."""

    DEFAULT_CSS = "Footer { height: 1; padding: 0 1; }"

    def __init__(
        self, host: Host, hints: Callable[[], list[Line]], position: Callable[[], str]
    ) -> None:
        super().__init__()
        self._host, self._listed_hints, self._position = host, hints, position
        self._height = 1

    def draw(self, width: int, height: int) -> list[Line]:
        """Draw as many lines as there is to say."""
        host = self._host
        stop = line((host.keymap.label("cancel"), KEY), " stops")
        lines = [
            spread(line((literal(job.status), ACCENT)), stop if host in job.waiters else [], width)
            for job in host.explorer.jobs
        ]
        if host.message:
            message = wrapped(host.message[0], width, host.message[1])
            if len(message) > _MESSAGE_LINES:
                message[_MESSAGE_LINES - 1 :] = [line(("…", host.message[1]))]
            lines += message
        if host.question:
            return lines + wrapped(host.question[0], width, BOLD)
        if host.form:
            return lines + host.form.draw(width, self.app.size.height - 2 - len(lines))
        return lines if host.message else [*lines, self._hints(width)]

    def redraw(self) -> None:
        """Take the height that the lines need, and draw them."""
        if self.size and (height := len(self.draw(self.size.width, 0))) != self._height:
            self.styles.height = self._height = height
        super().redraw()

    def _hints(self, width: int) -> Line:
        """The last two hints, for `:` and for the way back, stay when the others do not fit."""
        position, hints = line((self._position(), DIM)), self._listed_hints()
        while len(hints) > 2 and sum(map(width_of, [*hints, position])) >= width:
            del hints[-3]
        return spread(line(*hints), position, width)
