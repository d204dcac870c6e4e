"""The review queue, which advances on each decision and reopens where it was left."""

from collections.abc import Sequence
from contextlib import suppress

from lmhead_tui.errors import LmheadError
from lmhead_tui.review.store import Change
from lmhead_tui.signoff import queue as queues
from lmhead_tui.tui.screens.queue.panes import GroupsPane, GroupsTable, MembersPane, MembersTable
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.text import GOOD, Line, line
from lmhead_tui.tui.widgets.model_screen import ModelScreen


class QueueScreen(ModelScreen):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.members = MembersTable(self, self._advance)
        self.groups = GroupsTable(self, self._show_group)
        members = MembersPane(self, self.members, self.groups)
        groups = GroupsPane(self, self.groups, self.members, lambda: self.activate(members))
        self.panes = [groups, members]
        self.activate(members)
        self._queued: frozenset[int] = frozenset()

    def on_mount(self) -> None:
        self.run_job(
            lambda progress: queues.build_queue(self.model, progress), self._show, self._explain
        )

    def on_unmount(self) -> None:
        if self.members.group.ids:
            with suppress(LmheadError):  # Losing the place is no reason to keep the user here.
                queues.remember_place(self.model, self.members.group)

    def status(self) -> Line:
        settled = len(self._queued & self.model.decisions.keys())
        progress = f"{settled:,} of {len(self._queued):,} settled  " if self._queued else ""
        return line((progress, GOOD), super().status())

    def stepped(self, change: Change) -> None:
        for token_id in list(change.decisions)[:1]:
            if (place := queues.place_of(self.groups.queue, token_id)) is not None:
                self.groups.move(place)

    def _show(self, queue: queues.Queue) -> None:
        self.session.suggested |= queue.suggested
        self.groups.queue = queue
        self._queued = frozenset(key for group in queue.groups for key in group.ids)
        self._explain("Nothing in this model needs a review.")
        self.groups.show(range(len(queue.groups)))
        self.groups.move(queues.remembered_place(self.model, queue))

    def _explain(self, why_empty: str) -> None:
        self.groups.empty = self.members.empty = why_empty

    def _show_group(self, place: int) -> None:
        self.members.show_group(self.groups.queue.groups[place])

    def _advance(self) -> None:
        members = self.members
        if left := queues.undecided(self.model, members.group):
            self._to_next_row(left)
        elif (place := queues.next_open(self.model, self.groups.queue, self.groups.cursor)) is None:
            self.say(f"The queue is settled. {self.keymap.label('export')} exports.", GOOD)
        else:
            self.groups.move(place)
        queues.remember_place(self.model, members.group)

    def _to_next_row(self, left: Sequence[int]) -> None:
        if self.members.cursor:
            onward = self.members.keys[self.members.cursor :].tolist()
            self.members.move_to_key(next((key for key in onward if key in left), -1))
