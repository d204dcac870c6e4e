"""Which token ends an assistant's turn."""

from dataclasses import dataclass

from lmhead_tui.analysis.markers import Marker, MarkerFinder
from lmhead_tui.checkpoint.chat.turns import Turns


@dataclass(frozen=True)
class TurnEnd:
    marker: Marker | None
    """The first that follows an answer. None if turns end in plain text."""
    stoppers: frozenset[int]
    """Stopping on any of these ends every turn."""
    text: str


def turn_end(turns: Turns, finder: MarkerFinder) -> TurnEnd:
    def markers(text: str) -> list[Marker]:
        found = finder.find(text)
        return [one for one in found if one.id is not None or one.looks_special]

    last = markers(turns.after_last_answer)
    earlier = last if turns.after_earlier_answer is None else markers(turns.after_earlier_answer)
    # Some templates end a turn only by opening the next, and some close the last one differently.
    ending = last or earlier
    if not ending:
        return TurnEnd(None, frozenset(), turns.after_earlier_answer or "")
    # A token that closes the whole conversation, after the end of the turn, stops no other turn.
    every_turn = [ending[0], *(one for one in ending if one in earlier)]
    ids = frozenset(one.id for one in every_turn if one.id is not None)
    return TurnEnd(ending[0], ids, turns.after_earlier_answer or turns.after_last_answer)
