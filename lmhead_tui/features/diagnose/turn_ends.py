"""Which token ends an assistant's turn."""

from dataclasses import dataclass

from lmhead_tui.analysis.markers import Marker, MarkerFinder
from lmhead_tui.checkpoint.chat.turns import Turns


@dataclass(frozen=True)
class TurnEnd:
    marker: Marker | None
    """This is the first marker that follows an answer and does not come before it, if any."""
    stoppers: frozenset[int]
    """Stopping on any of these ends every turn."""
    text: str
    is_unwritten: bool = False
    """Whether the model must stop on a token that the template leaves out, as Solar Open does."""


def turn_end(turns: Turns, finder: MarkerFinder) -> TurnEnd:
    """Find how turns end. A marker that also ends reasoning would cut off every answer."""
    too_early = finder.find(turns.after_reasoning)

    def markers(text: str) -> list[Marker]:
        found = finder.find(text)
        return [one for one in found if one.id is not None or one.looks_special]

    last = markers(turns.after_last_answer)
    earlier = last if turns.after_earlier_answer is None else markers(turns.after_earlier_answer)
    text = turns.after_earlier_answer or turns.after_last_answer
    # Some templates end a turn only by opening the next, and some close the last one differently.
    if not (closing := last or earlier):
        bracketed = finder.find(turns.after_last_answer)
        return TurnEnd(bracketed[-1] if bracketed else None, frozenset(), text)
    if not (ending := [one for one in closing if one not in too_early]):
        return TurnEnd(None, frozenset(), text, is_unwritten=True)
    # A token that closes the whole conversation, after the end of the turn, stops no other turn.
    every_turn = [ending[0], *(one for one in ending if one in earlier)]
    return TurnEnd(ending[0], frozenset(one.id for one in every_turn if one.id is not None), text)
