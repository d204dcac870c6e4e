"""A repair's result in words, for the command line and the explorer alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lmhead_tui.features.repair.result import BeforeAfter, Repair, RepairProof
from lmhead_tui.wording import counted, figure, some_ids, some_of

NOTHING_TO_DO = "There is nothing here that a repair can change."


@dataclass(frozen=True)
class Paragraph:
    text: str
    action: str = ""
    ids: Sequence[int] = ()


def sections(result: Repair) -> dict[str, list[Paragraph]]:
    """The plan under its headings. A section with nothing to say is left out."""
    steps = [Paragraph(one.reason, one.action, one.ids) for one in result.steps]
    titled = {
        "Steps": steps or [Paragraph(NOTHING_TO_DO)],
        "Left as they are": [Paragraph(x.reason, ids=x.ids) for x in result.left],
        "To train just the new rows with PEFT": [Paragraph(result.peft)] if result.peft else [],
        "Notes": list(map(Paragraph, result.notes)),
    }
    return {title: paragraphs for title, paragraphs in titled.items() if paragraphs}


def proof_rows(proof: RepairProof) -> list[tuple[str, str, str]]:
    """Each measure's name, and its figure before and after."""
    measures: list[tuple[str, BeforeAfter | None, str]] = [
        (f"Glitch words copied, of {proof.glitch_words:,}", proof.copied, ".0%"),
        ("Chats in which it ends its turn", proof.ends_turn, ".0%"),
        ("Peak probability of a silenced token", proof.silenced_peak, ".1e"),
        ("Characters written in the script", proof.script_characters, ",.0f"),
        ("Bits per byte on ordinary text", proof.bits_per_byte, ".4f"),
        ("Largest change in a probability", BeforeAfter(None, proof.probability_change), ".1e"),
    ]
    return [
        (name, figure(change.before, form), figure(change.after, form))
        for name, change, form in measures
        if change
    ]


def proof_remarks(proof: RepairProof) -> Iterator[str]:
    if proof.not_copied:
        yield f"Still not copied: {some_ids(proof.not_copied)}."
    yield from (f"Warning: {sentence}" for sentence in proof.worse)


def outcome(result: Repair) -> Iterator[str]:
    """Sentences on what was written."""
    if not result.output:
        return
    yield f"Wrote {result.output}, with a record of every change."
    if result.decisions_carried:
        yield f"Carried {counted(result.decisions_carried, 'decision')} over from the review."
    if result.left_out:
        yield f"Left out, since they hold the unrepaired model: {some_of(result.left_out)}."
