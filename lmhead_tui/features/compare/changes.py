"""Which sensitive tokens, sensitive vectors and glitch tokens persist, are new or are gone."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.detect.concentration import SIDES
from lmhead_tui.features.compare.join import ABSENT
from lmhead_tui.features.compare.measures import PoleStrength
from lmhead_tui.features.compare.pair import Pair, PairedModel
from lmhead_tui.features.compare.result import FATES, Fate, TokenFate, VectorFate

_PERSISTS_FROM = 0.5
_FEWEST_SHARED = 2
_GLITCH_MARGIN = 1.0


def sensitive_fates(pair: Pair, reveal: bool) -> list[TokenFate]:
    """List what became of sensitive tokens. Only a changed vocabulary can gain or lose one."""
    return _token_fates(pair, pair.a.sensitivity.mask, pair.b.sensitivity.mask, reveal)


def glitch_fates(pair: Pair, reveal: bool) -> list[TokenFate]:
    """List what became of glitches: by score, unless the token was verified on both models."""
    a, b = pair.a, pair.b
    tested = ~np.isnan(a.repeats[a.shared.ids] + b.repeats[b.shared.ids])

    def glitches(model: PairedModel, partner: PairedModel) -> NDArray[np.bool_]:
        mask, ids, ranking = model.likely.copy(), model.shared.ids, model.analysis.glitches
        # Without this margin, noise would make tokens near the cut count as new or gone.
        near = ranking.scores[ids] >= ranking.cut - _GLITCH_MARGIN
        mask[ids] |= near & partner.likely[partner.shared.ids]
        mask[ids[tested]] = model.verified[ids[tested]]
        return mask

    return _token_fates(pair, glitches(a, b), glitches(b, a), reveal)


def vector_fates(pair: Pair, reveal: bool) -> list[VectorFate]:
    """List what became of A's sensitive poles, and B's that do not repeat one of them."""
    fates = list(_followed(pair.a, pair.measures.strength_a, "gone", reveal))
    listed = {pair.a.shared.places[token.id] for one in fates for token in one.tokens} - {ABSENT}
    for one in _followed(pair.b, pair.measures.strength_b, "new", reveal):
        again = sum(pair.b.shared.places[token.id] in listed for token in one.tokens)
        if one.fate == "new" or again < _FEWEST_SHARED:
            fates.append(one)
    return sorted(fates, key=lambda one: FATES.index(one.fate))


def _followed(
    model: PairedModel, strength: PoleStrength, missing: Fate, reveal: bool
) -> Iterator[VectorFate]:
    categories, followed = model.sensitivity.categories, model.followed
    for one in model.concentrated:
        row, side = followed.index(one.vector), SIDES.index(one.pole)
        ids = model.spectrum.poles.ids[one.vector, side]
        members = np.array([categories.get(key) == one.category for key in ids.tolist()])
        shared = members & (model.shared.places[ids] != ABSENT)
        in_own = in_other = None
        fate = missing
        if shared.sum() >= _FEWEST_SHARED:
            in_own = float(strength.in_own[row, side, shared].mean())
            in_other = float(strength.in_other[row, side, shared].mean())
            fate = "persists" if in_other >= _PERSISTS_FROM * in_own else missing
        tokens = [model.token(key, reveal) for key in ids[members]]
        if missing == "gone":
            yield VectorFate(
                fate, "A", one.vector, one.pole, one.category, tokens, in_own, in_other
            )
        else:
            yield VectorFate(
                fate, "B", one.vector, one.pole, one.category, tokens, in_other, in_own
            )


def _token_fates(
    pair: Pair, in_a: NDArray[np.bool_], in_b: NDArray[np.bool_], reveal: bool
) -> list[TokenFate]:
    """Give the fate of each token in either mask: new ones first, then the farthest moved."""
    a, b = pair.a, pair.b

    def describe(id_a: int | None, id_b: int | None, distance: float | None = None) -> TokenFate:
        was, remains = id_a is not None and in_a[id_a], id_b is not None and in_b[id_b]
        token = a.token(id_a or 0, reveal) if id_b is None else b.token(id_b, reveal)
        fate: Fate = "persists" if was and remains else "gone" if was else "new"
        return TokenFate(**vars(token), fate=fate, id_in_a=id_a, id_in_b=id_b, distance=distance)

    fates = [describe(None, key) for key in b.unshared[in_b[b.unshared]].tolist()]
    fates += [describe(key, None) for key in a.unshared[in_a[a.unshared]].tolist()]
    for place in np.flatnonzero(in_a[a.shared.ids] | in_b[b.shared.ids]):
        distance = None if pair.distances is None else float(pair.distances[place])
        fates.append(describe(int(a.shared.ids[place]), int(b.shared.ids[place]), distance))
    return sorted(fates, key=lambda one: (FATES.index(one.fate), -(one.distance or 0)))
