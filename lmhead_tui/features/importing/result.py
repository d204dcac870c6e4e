"""What an import did, and the sentences that say so."""

from collections.abc import Iterator
from dataclasses import dataclass

from lmhead_tui.review.decision import Verdict
from lmhead_tui.wording import counted, some_ids, some_of


@dataclass(frozen=True)
class Unmatched:
    """A decision on a token that this vocabulary lacks."""

    place: str
    id: int | None
    """This is the token's id in the other vocabulary."""
    verdict: Verdict


@dataclass(frozen=True)
class Imported:
    source: str
    imported: int
    """How many tokens got a new or changed decision."""
    unchanged: int
    kept: list[int]
    """The ids whose own decision stays: it is newer than the source's, or it overruled that."""
    unmatched: list[Unmatched]
    blurs: int
    vector_notes: int
    conflicts: list[int]
    """The ids that one side flagged and the other dismissed. They stay flagged."""
    filter_conflicts: list[str]
    """The same for standing decisions."""
    reversed_flags: list[int]
    """The ids that were flagged and are now dismissed."""
    skipped: list[int]
    """Stop tokens and template markers, which are never flagged in bulk."""
    standing: int
    acceptances: int
    signatures: int
    proofs: int
    how_read: list[str]
    """How the file was read, and what was ignored."""
    warnings: list[str]
    """The warnings name the tokens that were skipped."""

    def taken(self) -> str:
        """Count what was imported, as in "3 decisions, 1 blur"."""
        counts = {
            "standing decision": self.standing,
            "accepted problem": self.acceptances,
            "signature": self.signatures,
            "verified token": self.proofs,
            "blur": self.blurs,
            "vector note": self.vector_notes,
        }
        others = [counted(count, noun) for noun, count in counts.items() if count]
        return ", ".join([counted(self.imported, "decision"), *others])

    def remarks(self) -> Iterator[str]:
        """A sentence for each thing that did not simply go in."""
        if self.unchanged:
            yield f"{counted(self.unchanged, 'token')} already had that decision."
        if self.kept:
            yield (
                f"{counted(len(self.kept), 'token')} kept a newer decision ({some_ids(self.kept)})."
                " --overwrite replaces those too."
            )
        if self.reversed_flags:
            yield (
                f"{counted(len(self.reversed_flags), 'flag')} gave way to a dismissal "
                f"({some_ids(self.reversed_flags)})."
            )
        disputed = [*map(repr, self.filter_conflicts), *(f"id {key}" for key in self.conflicts)]
        if disputed:
            yield (
                f"{counted(len(disputed), 'conflict')} between a flag and a dismissal "
                f"({some_of(disputed)}). Each stays flagged, and listed by `lmhead reviews MODEL`, "
                "until someone flags or dismisses it again."
            )
        yield from self.omissions()

    def omissions(self) -> Iterator[str]:
        """Yield the remarks on what was left out, which the review cannot show afterwards."""
        yield from self.warnings
        if self.unmatched:
            flagged = sum(one.verdict == "flagged" for one in self.unmatched)
            named = [one.place if one.id is None else f"id {one.id}" for one in self.unmatched]
            yield (
                f"{counted(len(self.unmatched), 'token')}, {flagged:,} of them flagged, did not "
                f"match any in this vocabulary: {some_of(named)}. That is expected of tokens "
                "that a repair retired or a prune removed."
            )
