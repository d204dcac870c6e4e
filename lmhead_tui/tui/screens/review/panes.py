"""The review queue's list of groups, and the group in hand."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from lmhead_tui.review.decision import Verdict
from lmhead_tui.signoff.findings import undecided
from lmhead_tui.signoff.queue import Group, Queue
from lmhead_tui.tui.text import BOLD, DIM, GOOD, Line, line, wrapped
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.pane import TablePane
from lmhead_tui.tui.widgets.searchable import Mask, SearchableTable
from lmhead_tui.tui.widgets.table import Column
from lmhead_tui.tui.widgets.tokens import (
    TOKEN_HINTS,
    TokenTable,
    id_column,
    score_columns,
    token_column,
)
from lmhead_tui.vocabulary.literal import literal
from lmhead_tui.wording import counted

_WHOLE_GROUP = -1
_HELP = (
    "The groups that need a decision come first, worst first. The others are optional, and block "
    "nothing. On a group's first row, one key flags or dismisses all its undecided tokens and "
    "opens the next group. To make an exception, move down to that token and decide it first. A "
    "standing decision settles a whole kind of token, in later checkpoints too."
)


class MembersTable(TokenTable):
    """The tokens of one group, under a first row that stands for them all."""

    def __init__(self, host: ModelScreen, after_decision: Callable[[], None]) -> None:
        session = host.session
        # The evidence shows at any width, and WPS only where there is room for it.
        evidence = [
            replace(column, needs=100 if column.title.strip() == "WPS" else 0)
            for column in score_columns(session)
            if column.title != "kind"  # The group's title says that.
        ]
        super().__init__(host, [id_column(session), *evidence, token_column(session)], empty="")
        self.group = Group("", [])
        self._after_decision = after_decision

    def show_group(self, group: Group) -> None:
        """List this group's tokens."""
        self.group = group
        self.show([_WHOLE_GROUP, *group.ids] if group.ids else [])

    def chosen(self) -> list[int]:
        """List the ids to act on. On the first row, they are the group's undecided tokens."""
        if self.is_group_chosen():
            return undecided(self.session.model, self.group.ids) or self.group.ids
        return super().chosen()

    def is_group_chosen(self) -> bool:
        """Say whether the cursor is on the group's first row, with nothing selected."""
        return self.key == _WHOLE_GROUP and self.anchor is None

    def row(self, key: int, columns: Sequence[Column]) -> Line:
        """Draw a token's row, or the row that stands for the whole group."""
        if key != _WHOLE_GROUP:
            return super().row(key, columns)
        left, size = len(undecided(self.session.model, self.group.ids)), len(self.group.ids)
        if 0 < left < size:
            return line((f"The other {counted(left, 'token')} of this group", BOLD))
        return line((f"This whole group of {size}", BOLD), ("" if left else "  all decided", GOOD))

    def _toggle(self, verdict: Verdict, verb: str) -> None:
        """Ask before changing a decided group, since the cursor rests on the last one when done."""
        settled = not undecided(self.session.model, self.group.ids)
        if self.is_group_chosen() and settled:
            toggle = super()._toggle
            self.host.confirm(
                "This group is already decided. Change that?", lambda: toggle(verdict, verb)
            )
        else:
            super()._toggle(verdict, verb)

    def decided(self) -> None:
        """Move on to whatever is next to decide."""
        self._after_decision()


class MembersPane(TablePane):
    """The group in view, under a few lines on what it is."""

    HELP = _HELP
    HINTS = (
        *TOKEN_HINTS[:2],
        "next skip",
        "pane_1 all groups",
        "reveal",
        "standing standing decision",
        "annotate note",
        "open detail",
    )
    table: MembersTable

    def __init__(
        self,
        host: ModelScreen,
        table: MembersTable,
        groups: "GroupsTable",
        caption: Callable[[int], list[Line]],
    ) -> None:
        super().__init__(host, table)
        self._groups, self._caption = groups, caption
        self.do_next, self.do_previous = groups.do_down, groups.do_up

    def heading(self) -> str:
        """Give the pane's title."""
        if not len(self._groups.keys):
            return "Review queue"
        group, groups = self.table.group, self._groups.queue.groups
        number, required = self._groups.cursor + 1, sum(one.required for one in groups)
        if group.required:
            return f"Group {number:,} of {required:,}: {group.title}"
        return f"Optional: {group.title}"

    def caption(self, width: int, height: int) -> list[Line]:
        """Draw the lines above the table."""
        return self._caption(width)

    def position(self) -> str:
        """Say where the cursor is, for the footer."""
        return self.table.position() if self.table.anchor is not None else ""


class GroupsTable(SearchableTable):
    """One row for each group of the queue."""

    NUMBER = "group"

    def __init__(self, host: ModelScreen, moved: Callable[[int], None]) -> None:
        columns = [
            Column("#", 4, lambda place: str(place + 1)),
            Column(
                "what it holds",
                47,
                lambda place: literal(self.queue.groups[place].title),
                right=False,
            ),
            Column("to decide", 9, self._left),
            Column(" tokens", 0, self._preview, needs=76),
        ]
        super().__init__(host, columns, empty="", moved=moved)
        self.queue = Queue([])
        self.awaited = ""
        """Why the suggested groups, which need the topics, are not listed yet."""

    def go_to(self, number: int) -> bool:
        """Go to a group by its number, which counts from 1."""
        return self.move_to_key(number - 1)

    def rows_holding(self, tokens: Mask) -> Mask:
        """Mark the rows that show any of these tokens."""
        return np.array([tokens[group.ids].any() for group in self.queue.groups], bool)

    def _left(self, place: int) -> Line:
        group = self.queue.groups[place]
        left = len(undecided(self.session.model, group.ids))
        if not left:
            return line(("✓", GOOD))
        return line(str(left) if group.required else ("optional", DIM))

    def _preview(self, place: int) -> Line:
        session, ids = self.session, self.queue.groups[place].ids
        if all(map(session.is_hidden, ids)):
            return line(" ", (session.meanings(ids), DIM))
        return line(" ", session.preview(ids, self.room - 1))


class GroupsPane(TablePane):
    """The list of groups. A key that decides tokens acts on the cursor's whole group."""

    HELP = _HELP
    HINTS = (*TOKEN_HINTS[:2], "open tokens", "search")
    table: GroupsTable

    def __init__(
        self,
        host: ModelScreen,
        table: GroupsTable,
        members: MembersTable,
        opened: Callable[[], None],
    ) -> None:
        super().__init__(host, table, "Groups")
        self.do_open, self.do_next, self.do_previous = opened, table.do_down, table.do_up

        def on_whole_group(action: Callable[[], None]) -> Callable[[], None]:
            def act() -> None:
                members.anchor = None
                members.move(0)
                action()

            return act

        self.do_flag = on_whole_group(members.do_flag)
        self.do_dismiss = on_whole_group(members.do_dismiss)
        self.do_annotate = on_whole_group(members.do_annotate)
        self.do_reveal = on_whole_group(members.do_reveal)

    def caption(self, width: int, height: int) -> list[Line]:
        """Say so if more optional groups are still to come."""
        text = f"The last optional groups need the topics. {self.table.awaited}"
        rows = wrapped(text, width - 1, DIM) if self.table.awaited else []
        return [line(" ", row) for row in rows]
