"""A pre-tokenizer rule that cuts out the healthy tokens whose merges are gone.

With `ignore_merges`, a stretch that is cut out is looked up whole. The rule cuts only where the
old merges were sure to make the token. BPE never merges across the edges of a token that it ends
up with, so the text on both sides keeps its tokens too.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby
from math import inf

from tokenizers.models import BPE

from lmhead_tui.vocabulary.merges import Merge, Pair, apply_merges

_OPERATOR = re.compile(r"[\\^$.|?*+()\[\]{}]")
_MOST_TRIES = 500_000  # Bounds the rule's size. Past it, only the nearest neighbour is weighed.

Contexts = dict[str, int]
"""Texts beside a token, each with the rank of the merge by which it bears on that token."""


def isolating_pattern(
    descendants: Mapping[str, Sequence[Merge]],
    vocab: dict[str, int],
    ranks: Mapping[Pair, int],
    ignored_merges: bool,
) -> str:
    """Build the rule's pattern, in Oniguruma's syntax.

    `ignored_merges` says whether the old tokenizer looked words up whole.
    """
    old = _OldMerges(vocab, ranks)
    commonest_first = sorted(descendants, key=vocab.__getitem__)
    rules = {piece: old.conditions(piece, descendants[piece]) for piece in commonest_first}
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
        self._partners: dict[tuple[str, bool], list[tuple[int, str]]] = {}
        """What each token merges with, after it (True) and before it, earliest merge first."""
        for (left, right), rank in sorted(ranks.items(), key=lambda merge: merge[1]):
            self._partners.setdefault((left, True), []).append((rank, right))
            self._partners.setdefault((right, False), []).append((rank, left))
        self._tries_left = _MOST_TRIES

    def tokens(self, text: str) -> list[str]:
        """Split a text as the old merges did."""
        return [token.value for token in self._model.tokenize(text)]

    def conditions(self, piece: str, applied: Sequence[Merge]) -> str:
        """Return the look-arounds under which the old merges were sure to make this piece."""
        return "".join(self._condition(piece, applied, at_end) for at_end in (True, False))

    def _condition(self, piece: str, applied: Sequence[Merge], at_end: bool) -> str:
        """Rules out each neighbour on one side that would merge with the piece, or an edge of it.

        A neighbour is harmless if an earlier merge takes it away, as "es" takes the "e" after
        "degre", unless one that is earlier still takes the "s". Contexts are spelled outwards.
        """
        way = 1 if at_end else -1

        @cache
        def survives(context: str) -> bool:
            self._tries_left -= 1
            if at_end:
                return self.tokens(piece + context)[0] == piece
            return self.tokens(context[::-1] + piece)[-1] == piece

        def partners(edge: str, until: float) -> Iterator[tuple[int, str]]:
            for rank, other in self._partners.get((edge, at_end), ()):
                if rank > until:
                    return
                yield rank, other[::way]

        def further(contexts: Contexts, wanted: bool) -> Contexts:
            found: Contexts = {}
            for context, until in contexts.items():
                for start in range(len(context) if self._tries_left > 0 else 0):
                    for rank, other in partners(context[start:][::way], until):
                        if survives(context + other) == wanted:
                            found[context + other] = max(rank, found.get(context + other, 0))
            return found

        def look(contexts: Collection[str], negative: bool) -> str:
            if not contexts:
                return ""
            sign = "!" if negative else "="
            if at_end:
                return f"(?{sign}{_longest_of(dict.fromkeys(contexts, ''))})"
            # Each branch of a look-behind needs one length.
            texts = sorted((one[::-1] for one in contexts), key=lambda one: (len(one), one))
            looks = (
                rf"(?<{sign}{_longest_of(dict.fromkeys(alike, ''))}[\s\S]{{{len(piece)}}})"
                for _, alike in groupby(texts, len)
            )
            return "".join(looks) if negative else f"(?:{'|'.join(looks)})"

        threats = {
            other: rank
            for edge, until in _edges(piece, applied, at_end)
            for rank, other in partners(edge, until)
            if not survives(other)
        }
        safe = look(_shortest(threats), negative=True)
        reprieves = further(threats, wanted=True)
        renewed = further(reprieves, wanted=False) | threats
        if not reprieves or self._tries_left <= 0:
            return safe
        spared = _shortest(reprieves)
        renewed_after = {one for one in renewed if not spared.isdisjoint(_beginnings(one))}
        return f"(?:{safe}|{look(spared, False)}{look(_shortest(renewed_after), True)})"


def _shortest(contexts: Collection[str]) -> set[str]:
    """Return the contexts that do not begin with another of them."""
    return {one for one in contexts if not any(map(contexts.__contains__, _beginnings(one)))}


def _beginnings(text: str) -> Iterator[str]:
    return (text[:length] for length in range(1, len(text)))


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
