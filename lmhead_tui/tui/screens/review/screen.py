"""The review queue, which advances on each decision and reopens where it was left."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np
from rich.style import Style

from lmhead_tui.errors import LmheadError
from lmhead_tui.features.verify.ability import can_verify
from lmhead_tui.review.store import Change
from lmhead_tui.signoff import queue as queues
from lmhead_tui.signoff.findings import undecided
from lmhead_tui.tui.screens.review.panes import GroupsPane, GroupsTable, MembersPane, MembersTable
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.text import ALERT, DIM, GOOD, PLAIN, Line, line, wrapped
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.review_forms import ask_for_standing
from lmhead_tui.wording import counted


class ReviewScreen(ModelScreen):
    """The Review tab. The findings show at once, and suggested groups join them when found."""

    TAB = "review"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.members = MembersTable(self, self._advance)
        self.groups = GroupsTable(self, self._show_group)
        members = MembersPane(self, self.members, self.groups, self._caption)
        groups = GroupsPane(self, self.groups, self.members, lambda: self.activate(members))
        self.panes = [groups, members]
        self.activate(members)
        self._can_verify = can_verify(self.model)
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
            findings, self.groups.awaited = self.groups.queue, ""
            work = partial(queues.with_suggested_groups, self.model, findings)
            self.run_job(work, partial(self._add_suggested, findings), background=True)

        if self.model.has_weights:
            self.with_topics(look, partial(setattr, self.groups, "awaited"))

    def on_screen_suspend(self) -> None:
        """Remember the group in view, for the next time that this model is opened."""
        self._remember_place()

    on_unmount = on_screen_suspend

    def _remember_place(self) -> None:
        if self.members.group.ids:
            with suppress(LmheadError):  # Losing the place is no reason to keep the user here.
                queues.remember_place(self.model, self.members.group)

    def stepped(self, change: Change) -> None:
        """Go to the group that an undo or a redo changed."""
        queue = self.groups.queue
        place = queues.place_of(queue, next(iter(change.decisions), -1))
        if place is None and change.standing:
            place = queues.next_open(self.model, queue, 0, required=True)
        if place is not None:
            self.groups.move(place)

    def do_standing(self) -> None:
        """Ask for a standing decision, with the usual one for this group filled in."""
        ask_for_standing(self, self.session, self.members.group.kind, self._advance)

    def _caption(self, width: int) -> list[Line]:
        """Say what the group in view is, and what to do next."""
        group, key = self.members.group, self.keymap.label
        meaning = [(group.meaning, DIM)] * bool(group.meaning)
        if not undecided(self.model, self._required):
            paragraphs = [self._outcome(), *meaning * (not group.required)]
        elif group.required and group.kind and undecided(self.model, group.ids):
            paragraphs = meaning
            if group.kind.advice:
                usual = f"Press {key('standing')} to flag them all, in later checkpoints too."
                paragraphs.append((usual, PLAIN))
            elif group.kind.name == "likely" and self._can_verify:
                paragraphs.append((f"Press {key('verify_top')} to verify them all first.", PLAIN))
        else:
            paragraphs = meaning
        return [line(" ", row) for text, how in paragraphs for row in wrapped(text, width - 1, how)]

    def _outcome(self) -> tuple[str, Style]:
        key, status = self.keymap.label, self.session.status
        done = "The required groups are done." if self._required else "No token needs a decision."
        if status.errors:
            errors = counted(len(status.errors), "error")
            return f"{done} But the checkpoint has {errors}: press {key('conclusion')}.", ALERT
        if self.session.can_run:
            return f"{done} {key('run')} runs the model, and {key('sign')} signs off.", GOOD
        return f"{done} {key('sign')} signs off, and {key('conclusion')} shows the status.", GOOD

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
        """Move to what is next to decide, but not on into the optional groups.

        There, one key too many would decide a group that nobody had read.
        """
        model, group, queue = self.model, self.members.group, self.groups.queue
        if left := undecided(model, group.ids):
            self._to_next_row(left)
        elif (
            place := queues.next_open(model, queue, self.groups.cursor, group.required)
        ) is not None:
            self.groups.move(place)
        elif not group.required:
            self.say("The optional groups are all decided too.", GOOD)
        self._remember_place()

    def _to_next_row(self, left: Sequence[int]) -> None:
        if self.members.cursor:
            onward = self.members.keys[self.members.cursor :].tolist()
            self.members.move_to_key(next((key for key in onward if key in left), -1))
