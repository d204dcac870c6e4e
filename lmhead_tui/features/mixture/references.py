"""Match passages to the user's own corpora, by the tokens that each corpus uses."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.analysis.sample import Sample
from lmhead_tui.audit.model import Model
from lmhead_tui.audit.model_text import encoder_of, texts_for
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress
from lmhead_tui.reading.files import File
from lmhead_tui.wording import counted

References = Mapping[str, Sequence[File]]
OTHER = "other"
CLOSE_FIT = 0.1
"""A passage is hard to place if two fits differ by less than this, in nats a token."""

_PIECE_CHARACTERS, _MOST_PIECES = 2000, 500
_FEWEST_TOKENS, _ENOUGH_TOKENS = 100, 5000
_FOLDS = 5
# A corpus lacks many words of its kind, so the model's own frequencies make up this part of it.
_SMOOTHING = 0.1
# A model writes worse than its data, so a passage needs only this part of what the corpus's own
# text scores, less a margin for chance.
_NEEDED_PART, _MARGIN = 1 / 3, 0.2


def parse_references(typed: Iterable[str]) -> dict[str, list[str]]:
    """Read NAME=PATH pairs. The paths of a name that is repeated make one corpus."""
    references: dict[str, list[str]] = {}
    for pair in typed:
        name, _, path = pair.partition("=")
        if not (name.strip() and path):
            raise LmheadError(
                f"--reference takes NAME=PATH, as in novels=books/, and got {pair!r}."
            )
        references.setdefault(name.strip(), []).append(path)
    return references


def read_corpora(
    model: Model, references: References, progress: Progress
) -> tuple[dict[str, NDArray[np.int64]], list[str]]:
    """Give the ids of an even sample of each corpus, and warnings about what was read."""
    if OTHER in map(str.casefold, references):
        raise LmheadError(f'"{OTHER}" is the share that fits no reference. Choose another name.')
    corpora, warnings = {}, []
    for name, files in references.items():
        texts = texts_for(model, files, progress) if files else []
        warnings += [warning for text in texts for warning in text.warnings]
        step = math.ceil(sum(text.characters for text in texts) / _PIECE_CHARACTERS / _MOST_PIECES)
        pieces = (piece for text in texts for piece in text.passages(_PIECE_CHARACTERS))
        encoded = encoder_of(model, progress).encode_batch(
            list(islice(pieces, 0, None, step or 1)), add_special_tokens=False
        )
        ids = np.array([token for piece in encoded for token in piece.ids], np.int64)
        corpora[name] = ids = ids[ids < model.rows]
        if len(ids) < _ENOUGH_TOKENS:
            size = f"The reference {name} has only {counted(len(ids), 'token')}"
            if len(ids) < _FEWEST_TOKENS:
                raise LmheadError(f"{size}. Give it at least {_FEWEST_TOKENS}.")
            warnings.append(f"{size}, so text of its kind may be counted as {OTHER}.")
    return corpora, warnings


def reference_fits(sample: Sample, corpora: Iterable[NDArray[np.int64]]) -> NDArray[np.float64]:
    """Give each passage's (n, corpora + 1) fits. The last, for `OTHER`, is the least that counts.

    A fit is how much likelier the passage's tokens are in the corpus than in all of the model's
    text, in nats a token.
    """
    usual = sample.frequencies.astype(np.float64) + 1e-3 / len(sample.frequencies)
    scores, needed = [], []
    for ids in corpora:
        counts = np.bincount(ids, minlength=len(usual))
        scores.append(_log_ratios(counts, usual)[sample.ids].mean(1))
        held_out = [
            _log_ratios(counts - np.bincount(fold, minlength=len(usual)), usual)[fold].mean()
            for fold in np.array_split(ids, _FOLDS)
        ]
        needed.append(_NEEDED_PART * max(float(np.median(held_out)), 0) - _MARGIN)
    fits = np.stack(scores, 1)
    return np.column_stack([fits, np.array(needed)[fits.argmax(1)]])


def _log_ratios(counts: NDArray[np.int64], usual: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.log((1 - _SMOOTHING) * counts / counts.sum() / usual + _SMOOTHING))
