"""Find a tokenizer whose ids are shifted against the rows, with no base to compare with.

Twins, such as " river" and " River", get alike rows in training. If a run of tokens has such rows
only a few places from where the tokenizer says, its ids are shifted. Rows that merely fit badly
prove nothing, since rare tokens' do in sound models too.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lmhead_tui.features.diagnose.survey import Floats, Ids, Matrix, evenly, lengths
from lmhead_tui.vocabulary.table import Vocabulary

_FARTHEST = 8
_SHIFTS = [shift for shift in range(-_FARTHEST, _FARTHEST + 1) if shift]
_RUN, _AGREEING = 10, 8
"""A run of this many tokens is shifted if this many of them fit better in the same other place."""
_BETTER = 0.15
"""A rise in the cosine that counts as a better fit."""
_COMMON = 8
"""This many directions are left out, since in some heads a few would decide every cosine."""
_FIRST_RUNS, _OTHER_RUNS = 32, 96
"""The first ids are the commonest tokens, so all their runs are tried, and a sample of the rest."""


@dataclass(frozen=True)
class Shift:
    ids: Ids
    """The tried tokens whose rows are elsewhere."""
    by: int
    """Their rows are at their ids plus this."""


def twin_runs(vocabulary: Vocabulary) -> Ids:
    """Return (runs, 2, tokens): neighbouring words, and the twin of each."""
    last = len(vocabulary) - _FARTHEST
    words = {
        text: key
        for key, text in enumerate(vocabulary.texts[_FARTHEST:last], _FARTHEST)
        if len(text) > 2 and text.removeprefix(" ").isalpha()
    }
    pairs = []
    for text, key in words.items():
        forms = text.title(), text.lower(), f" {text}", text.lstrip()
        # A twin within a shift's reach would be compared with its own row.
        twins = (words[form] for form in forms if abs(words.get(form, key) - key) > _FARTHEST)
        if twin := next(twins, None):
            pairs.append((key, twin))
    runs = np.array(sorted(pairs)[: len(pairs) // _RUN * _RUN], np.intp).reshape(-1, _RUN, 2)
    places = np.arange(len(runs))
    tried = [*places[:_FIRST_RUNS], *evenly(places[_FIRST_RUNS:], _OTHER_RUNS)]
    return runs[tried].transpose(0, 2, 1)


def find_shift(matrix: Matrix, runs: Ids) -> Shift | None:
    """Return the shift that explains the most runs, or None if no run is shifted."""
    if not len(runs) or not matrix.spread:
        return None
    sample = matrix.take(evenly(matrix.sample_ids, 256)) - matrix.mean
    common = np.linalg.svd(sample, full_matrices=False).Vh[: min(_COMMON, sample.shape[1] // 8)]
    directions = partial(_directions, matrix, common)
    found: dict[int, list[Ids]] = {}
    for words, twins in runs:
        twin_rows = directions(twins)
        fit = np.einsum("ij,ij->i", directions(words), twin_rows)
        if (fit < 2 * _BETTER).sum() < _AGREEING:
            continue
        for shift in _SHIFTS:
            # The twin may be shifted as well, or lie outside the shifted ids.
            others = np.stack([twin_rows, directions(twins + shift)])
            shifted = np.einsum("ij,kij->ki", directions(words + shift), others).max(0)
            if (better := shifted > fit.clip(0) + _BETTER).sum() >= _AGREEING:
                found.setdefault(shift, []).append(words[better])
    if not found:
        return None
    by = max(found, key=lambda shift: len(found[shift]))
    return Shift(np.concatenate(found[by]), by)


def _directions(matrix: Matrix, common: Floats, ids: Ids) -> Floats:
    rows = matrix.take(ids) - matrix.mean
    rows -= rows @ common.T @ common
    return rows / lengths(rows)[:, None].clip(1e-20)
