"""The lines at the top and the foot of every screen."""

from collections.abc import Callable

from lmhead_tui.tui.text import ACCENT, DIM, KEY, Line, line, spread, width_of, wrapped
from lmhead_tui.tui.widgets.canvas import Canvas
from lmhead_tui.tui.widgets.host import Host
from lmhead_tui.vocabulary.literal import literal

_MESSAGE_LINES = 14
"""Room at 80 x 24 for all of a ban list's warnings."""


class Header(Canvas):
    DEFAULT_CSS = "Header { height: 1; padding: 0 1; }"

    def __init__(
        self, host: Host, banner: Callable[[], list[Line]], status: Callable[[], Line]
    ) -> None:
        super().__init__()
        self._host, self._banner, self._status = host, banner, status

    def draw(self, width: int, height: int) -> list[Line]:
        host = self._host
        right = line(self._status(), (host.keymap.label("help"), KEY), " help")
        left = line(("lmhead", KEY))
        for part in self._banner():
            if width_of(left) + width_of(part) + width_of(right) + 4 <= width or len(left) == 1:
                left = line(left, "  ", part)
        return [spread(left, right, width)]


class Footer(Canvas):
    """Running jobs, then a message or a question, or else the most useful keys."""

    DEFAULT_CSS = "Footer { height: 1; padding: 0 1; }"

    def __init__(
        self, host: Host, hints: Callable[[], list[Line]], position: Callable[[], str]
    ) -> None:
        super().__init__()
        self._host, self._listed_hints, self._position = host, hints, position
        self._height = 1

    def draw(self, width: int, height: int) -> list[Line]:
        host = self._host
        stop = line((host.keymap.label("cancel"), KEY), " stops")
        lines = [spread(line((literal(job.status), ACCENT)), stop, width) for job in host.jobs]
        if host.message:
            message = wrapped(host.message[0], width, host.message[1])
            if len(message) > _MESSAGE_LINES:
                message[_MESSAGE_LINES - 1 :] = [line(("…", host.message[1]))]
            lines += message
        if host.form:
            return lines + host.form.draw(width)
        return lines if host.message else [*lines, self._hints(width)]

    def redraw(self) -> None:
        if self.size and (height := len(self.draw(self.size.width, 0))) != self._height:
            self.styles.height = self._height = height
        super().redraw()

    def _hints(self, width: int) -> Line:
        position, hints = line((self._position(), DIM)), self._listed_hints()
        while len(hints) > 1 and sum(map(width_of, [*hints, position])) >= width:
            del hints[-2]
        return spread(line(*hints), position, width)
