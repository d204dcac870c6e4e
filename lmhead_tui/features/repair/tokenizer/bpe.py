"""Take tokens out of a BPE tokenizer's merges, and keep the tokens that were merged from them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from lmhead_tui.vocabulary.merges import Merge, Pair, apply_merges


@dataclass(frozen=True)
class NewMerges:
    retired: set[str]
    merges: list[Pair]
    descendants: dict[str, list[Merge]]
    """The kept tokens that were made by way of a retired one, each with its old merges."""
    orphans: list[str]
    """The descendants that the new merges cannot make."""


def without(ranks: Mapping[Pair, int], retired: Collection[str]) -> NewMerges:
    """Remove the merges of retired tokens, and add any that keep a descendant whole.

    A descendant that now falls into two tokens gets a merge of those two, at its old rank. By that
    rank the old merges had always joined the two, so no other text meets the new merge.
    """
    gone = set(retired)
    kept: dict[Pair, float] = {
        pair: rank for pair, rank in ranks.items() if gone.isdisjoint((*pair, "".join(pair)))
    }
    descendants, orphans = _descendants(ranks, gone), []
    for piece in sorted(descendants, key=lambda piece: (len(piece), piece)):
        match apply_merges(piece, kept)[0]:
            case [left, right]:
                kept[left, right] = max(merge.rank for merge in descendants[piece]) + 0.5
            case [_, _, *_]:
                orphans.append(piece)
    return NewMerges(gone, sorted(kept, key=kept.__getitem__), descendants, orphans)


def without_orphans(ranks: Mapping[Pair, int], wanted: Collection[str]) -> NewMerges:
    """Retire only as many of `wanted` as leave every other token reachable by merges."""
    result = without(ranks, wanted)
    while result.orphans:
        steps = ([merge.result for merge in result.descendants[one]] for one in result.orphans)
        needed = {
            next(piece for piece in (*reversed(made), *made[-1]) if piece in result.retired)
            for made in steps
        }
        result = without(ranks, result.retired - needed)
    return result


def _descendants(ranks: Mapping[Pair, int], retired: set[str]) -> dict[str, list[Merge]]:
    made_from: dict[str, list[str]] = {}
    for pair in ranks:
        for part in pair:
            made_from.setdefault(part, []).append("".join(pair))
    seen, waiting = set(retired), list(retired)
    while waiting:
        new = set(made_from.get(waiting.pop(), ())) - seen
        seen |= new
        waiting += new
    # A converted tokenizer lists every split of a token, and only one of them ever happens.
    found = {}
    for piece in seen - retired:
        symbols, applied = apply_merges(piece, ranks)
        if symbols == [piece] and any(retired.intersection(merge.pair) for merge in applied):
            found[piece] = applied
    return found
