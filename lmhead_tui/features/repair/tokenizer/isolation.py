"""A pre-tokenizer rule that cuts out the healthy tokens whose merges are gone.

With `ignore_merges`, a stretch that is cut out is looked up whole. The rule cuts only where the
old merges were sure to make the token. BPE never merges across the edges of a token that it ends
up with, so the text on both sides keeps its tokens too.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from math import inf

from tokenizers.models import BPE

from lmhead_tui.vocabulary.merges import Merge, Pair, apply_merges

_OPERATOR = re.compile(r"[\\^$.|?*+()\[\]{}]")


def isolating_pattern(
    descendants: Mapping[str, Sequence[Merge]],
    vocab: dict[str, int],
    ranks: Mapping[Pair, int],
    ignored_merges: bool,
) -> str:
    """For Oniguruma. `ignored_merges` says whether the old tokenizer looked words up whole."""
    old = _OldMerges(vocab, ranks)
    rules = {piece: old.conditions(piece, applied) for piece, applied in descendants.items()}
    # A token that no merge makes must be looked up whole exactly when it was before.
    guards: dict[str, list[str]] = {}
    for piece in vocab:
        if len(piece) > 1 and old.tokens(piece) != [piece]:
            first = piece if ignored_merges else apply_merges(piece, ranks)[0][0]
            guards.setdefault(first, []).append(_literal(piece[len(first) :]))
    at_start = {first: rf"(?=(?:{'|'.join(rests)})\z)" for first, rests in guards.items()}
    return (rf"\A{_longest_of(at_start)}|" if guards else "") + _longest_of(rules)


class _OldMerges:
    def __init__(self, vocab: dict[str, int], ranks: Mapping[Pair, int]) -> None:
        self._model = BPE(vocab, list(ranks))
        self._after: dict[str, list[tuple[int, str]]] = {}
        self._before: dict[str, list[tuple[int, str]]] = {}
        for (left, right), rank in ranks.items():
            self._after.setdefault(left, []).append((rank, right))
            self._before.setdefault(right, []).append((rank, left))

    def tokens(self, text: str) -> list[str]:
        return [token.value for token in self._model.tokenize(text)]

    def conditions(self, piece: str, applied: Sequence[Merge]) -> str:
        """Rules out each neighbour that would merge with an edge of the piece, or with all of it."""
        after = {
            other
            for edge, until in _edges(piece, applied, at_end=True)
            for rank, other in self._after.get(edge, ())
            if rank <= until and self.tokens(piece + other)[0] != piece
        }
        before = {
            other
            for edge, until in _edges(piece, applied, at_end=False)
            for rank, other in self._before.get(edge, ())
            if rank <= until and self.tokens(other + piece)[-1] != piece
        }
        after = {one for one in after if after.isdisjoint(one[:n] for n in range(1, len(one)))}
        before = {one for one in before if before.isdisjoint(one[n:] for n in range(1, len(one)))}
        # Each branch of a look-behind needs one length.
        behind = [
            rf"(?<!(?:{'|'.join(map(_literal, alike))})[\s\S]{{{len(piece)}}})"
            for _, alike in groupby(sorted(before, key=lambda one: (len(one), one)), len)
        ]
        ahead = f"(?!{'|'.join(map(_literal, sorted(after)))})" if after else ""
        return ahead + "".join(behind)


def _edges(piece: str, applied: Sequence[Merge], at_end: bool) -> Iterator[tuple[str, float]]:
    """Each token that stands at one end while the piece is merged, with the rank it lasts until."""
    edge, until = piece[-1] if at_end else piece[0], -inf
    for merge in applied:
        until = max(until, merge.rank)
        if merge.start == (len(piece) - len(merge.result) if at_end else 0):
            yield edge, until
            edge = merge.result
    yield piece, inf


def _longest_of(conditions: Mapping[str, str]) -> str:
    """Matches the longest text whose condition holds. Shared beginnings are read only once."""
    branches = []
    for _, group in groupby(sorted(filter(None, conditions)), key=lambda text: text[0]):
        texts = list(group)
        shared = next(
            (n for n, (a, b) in enumerate(zip(texts[0], texts[-1], strict=False)) if a != b),
            len(texts[0]),
        )
        rests = {text[shared:]: conditions[text] for text in texts}
        branches.append(_literal(texts[0][:shared]) + _longest_of(rests))
    if "" in conditions:
        branches.append(conditions[""])
    return branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})"


def _literal(text: str) -> str:
    return _OPERATOR.sub(r"\\\g<0>", text)
