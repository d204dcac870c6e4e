"""The review queue, which advances on each decision and reopens where it was left."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from lmhead_tui.errors import LmheadError
from lmhead_tui.review.store import Change
from lmhead_tui.signoff import queue as queues
from lmhead_tui.signoff.findings import undecided
from lmhead_tui.tui.screens.review.panes import GroupsPane, GroupsTable, MembersPane, MembersTable
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.text import ALERT, DIM, GOOD, Line, line, wrapped
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.review_forms import ask_for_standing
from lmhead_tui.wording import counted


class ReviewScreen(ModelScreen):
    """The Review tab. The findings show at once, and suggested groups join them when found."""

    TAB = "review"
    HINTS = ("verify_top", "undo", "export")

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.members = MembersTable(self, self._advance)
        self.groups = GroupsTable(self, self._show_group)
        members = MembersPane(self, self.members, self.groups, self._caption)
        groups = GroupsPane(self, self.groups, self.members, lambda: self.activate(members))
        self.panes = [groups, members]
        self.activate(members)
        self._listed_from: tuple[object, ...] = ()
        self._list()

    def _sources(self) -> tuple[object, ...]:
        """Give what the groups are made from. Each is another object once it has changed."""
        return self.model.repeats, self.model.sensitivity, *self.model.conflicts.values()

    def _list(self) -> None:
        self._listed_from = self._sources()
        self.groups.queue = queue = queues.findings_queue(self.model, self.session.base)
        self._required = queue.required
        place = queues.remembered_place(self.model, queue)
        if place is None or not undecided(self.model, queue.groups[place].ids):
            place = queues.next_open(self.model, queue, 0, required=True)
        self.members.show_group(queues.Group("", []))
        self.groups.show(range(len(queue.groups)))
        self.groups.move(place or 0)

    def on_mount(self) -> None:
        """Look for the suggested groups."""
        self.attempt(self._suggest)

    def on_screen_resume(self) -> None:
        """List the groups again if the findings changed while another screen was in view."""
        if list(map(id, self._sources())) != list(map(id, self._listed_from)):
            self.attempt(self._list_again)

    def redraw(self) -> None:
        """Draw the screen, with new groups if tokens have just been verified."""
        if self.model.repeats is not self._listed_from[0]:
            self._list_again()
        super().redraw()

    def _list_again(self) -> None:
        self._remember_place()
        self._list()
        self._suggest()

    def _suggest(self) -> None:
        def look(_: object) -> None:
            findings = self.groups.queue
            work = partial(queues.with_suggested_groups, self.model, findings)
            self.run_job(work, partial(self._add_suggested, findings), background=True)

        if self.model.has_weights:
            self.with_topics(look, lambda why: self.say(f"There are no suggested groups. {why}"))

    def on_screen_suspend(self) -> None:
        """Remember the group in view, for the next time that this model is opened."""
        self._remember_place()

    on_unmount = on_screen_suspend

    def _remember_place(self) -> None:
        if self.members.group.ids:
            with suppress(LmheadError):  # Losing the place is no reason to keep the user here.
                queues.remember_place(self.model, self.members.group)

    def stepped(self, change: Change) -> None:
        queue = self.groups.queue
        place = queues.place_of(queue, next(iter(change.decisions), -1))
        if place is None and change.standing:
            place = queues.next_open(self.model, queue, 0, required=True)
        if place is not None:
            self.groups.move(place)

    def do_standing(self) -> None:
        ask_for_standing(self, self.session, self.members.group.kind, self._advance)

    def _caption(self, width: int) -> list[Line]:
        group, key = self.members.group, self.keymap.label
        meaning = wrapped(group.meaning, width - 1, DIM)
        if undecided(self.model, self._required):
            advice = group.kind.advice if group.kind else None
            if advice and undecided(self.model, group.ids):
                verb = "flag" if advice.verdict == "flagged" else "dismiss"
                how = f"{key('standing')}, which also covers later checkpoints"
                meaning += wrapped(f"Usually you {verb} them all: press {how}.", width - 1)
            return [line(" ", row) for row in meaning]
        done = "The required groups are done." if self._required else "No token needs a decision."
        if errors := sum(problem.blocks for problem in self.session.check.problems):
            blocks = (
                f"But the checkpoint has {counted(errors, 'error')}: press {key('conclusion')}."
            )
            outcome = wrapped(f"{done} {blocks}", width - 1, ALERT)
        else:
            offer = f"{key('sign')} signs off, and {key('conclusion')} shows the conclusion."
            outcome = wrapped(f"{done} {offer}", width - 1, GOOD)
        return [line(" ", row) for row in [*outcome, *([] if group.required else meaning)]]

    def _add_suggested(self, findings: queues.Queue, queue: queues.Queue) -> None:
        """Leave the cursor where it is, since the user may be in the middle of a group."""
        if self.groups.queue is not findings:
            return
        self.session.suggested |= queue.suggested
        was_empty, self.groups.queue = not self.groups.queue.groups, queue
        self.groups.keys = np.arange(len(queue.groups))
        if was_empty:
            self.groups.move(0)

    def _show_group(self, place: int) -> None:
        self.members.show_group(self.groups.queue.groups[place])

    def _advance(self) -> None:
        """Never on into the optional groups, where a key too many would decide one."""
        model, group, queue = self.model, self.members.group, self.groups.queue
        if left := undecided(model, group.ids):
            self._to_next_row(left)
        elif (
            place := queues.next_open(model, queue, self.groups.cursor, group.required)
        ) is not None:
            self.groups.move(place)
        elif not group.required:
            self.say("The optional groups are settled too.", GOOD)
        self._remember_place()

    def _to_next_row(self, left: Sequence[int]) -> None:
        if self.members.cursor:
            onward = self.members.keys[self.members.cursor :].tolist()
            self.members.move_to_key(next((key for key in onward if key in left), -1))
