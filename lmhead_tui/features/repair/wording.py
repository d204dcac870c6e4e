"""A repair's result in words, for the command line and the explorer alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lmhead_tui.features.repair.result import BeforeAfter, Repair, RepairProof
from lmhead_tui.wording import counted, figure, listed, some_ids

WARNING = "Warning: "
NOTHING_TO_DO = "There is nothing here that a repair can change."


@dataclass(frozen=True)
class Paragraph:
    text: str
    action: str = ""
    ids: Sequence[int] = ()


def sections(result: Repair) -> dict[str, list[Paragraph]]:
    """Give the plan under its headings. A section with nothing to say is left out."""
    steps = [Paragraph(one.reason, one.action, one.ids) for one in result.steps]
    titled = {
        "Steps": steps or [Paragraph(NOTHING_TO_DO)],
        "Left as they are": [Paragraph(x.reason, ids=x.ids) for x in result.left],
        "To train the new rows with PEFT": [Paragraph(result.peft)] if result.peft else [],
        "Notes": list(map(Paragraph, result.notes)),
    }
    return {title: paragraphs for title, paragraphs in titled.items() if paragraphs}


def proof_rows(proof: RepairProof) -> list[tuple[str, str, str]]:
    """Give each measure's name, and its figure before and after."""
    flagged = proof.flagged_words
    written = BeforeAfter(flagged.before, flagged.after) if flagged else None
    measures: list[tuple[str, BeforeAfter | None, str]] = [
        (f"Glitch words copied, of {proof.glitch_words:,}", proof.copied, ".0%"),
        ("Flagged words written", written, ",.0f"),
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
    """Give sentences on what the figures leave out, and on what got worse."""
    if proof.working_words:
        words = counted(proof.working_words, "word or added token", "words and added tokens")
        yield f"It was also tried on {words} that the model copied before."
    if proof.flagged_words:
        yield proof.flagged_words.sentence
    if proof.not_copied:
        yield f"Still not copied: {some_ids(proof.not_copied)}."
    yield from (f"{WARNING}{sentence}" for sentence in proof.worse)


def outcome(result: Repair) -> Iterator[str]:
    """Give sentences on what was written."""
    if not result.output:
        return
    yield f"Wrote {result.output}, with a record of every change."
    if result.decisions_carried:
        yield f"Carried {counted(result.decisions_carried, 'decision')} over from the review."
    if result.left_out:
        # A folder of a trainer's state can hold hundreds of files.
        names = dict.fromkeys("".join(name.partition("/")[:2]) for name in result.left_out)
        yield f"Left out, since they hold the unrepaired model or restore it: {listed([*names])}."
