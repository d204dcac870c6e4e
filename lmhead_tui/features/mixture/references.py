"""Match passages to the user's own corpora, by the tokens that each corpus uses."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.analysis.sample import Sample
from lmhead_tui.audit.model_text import encoder_of, texts_for
from lmhead_tui.audit.state import AuditState
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.mixture.placement import Placement
from lmhead_tui.progress import Progress
from lmhead_tui.reading.files import File
from lmhead_tui.wording import counted

References = Mapping[str, Sequence[File]]
OTHER = "other"

_CLOSE_FIT = 0.1  # A passage is hard to place within this of the needed fit, in nats a token.
_PASSAGE_ROUNDS, _SAMPLE_ROUNDS = 20, 200
_PIECE_CHARACTERS, _MOST_PIECES = 2000, 500
_FEWEST_TOKENS, _ENOUGH_TOKENS = 100, 5000
_FOLDS = 5
# A corpus lacks many words of its kind, so the model's own frequencies make up this part of it.
_SMOOTHING = 0.1
# A model writes worse than its data, so a passage needs only this part of what the corpus's own
# text scores, less a margin for chance.
_NEEDED_PART, _MARGIN = 0.5, 0.2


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
    model: AuditState, references: References, progress: Progress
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


def place_in_references(sample: Sample, corpora: Mapping[str, NDArray[np.int64]]) -> Placement:
    """Set aside the passages that fit no corpus, and split the tokens of the rest among them.

    A small model drifts from one kind of text to another within a passage. Giving whole passages
    to their best corpus would then favour the largest, so that only widens the intervals.
    """
    usual = sample.frequencies.astype(np.float64) + 1e-3 / len(sample.frequencies)
    ratios = np.stack([_ratios(ids, usual) for ids in corpora.values()], 1)
    needed = np.array([_needed_fit(ids, usual) for ids in corpora.values()])
    leads = np.array([_lead(ratios[ids], needed) for ids in sample.ids])
    pure = np.log(ratios)[sample.ids].mean(1)
    fits = np.column_stack([pure, pure.max(1) - leads])

    def shares(least_lead: float, whole_passages: bool = False) -> NDArray[np.float64]:
        kept = leads >= least_lead
        if whole_passages:
            split = np.bincount(pure[kept].argmax(1), minlength=len(corpora)) / len(kept)
        else:
            ids, counts = np.unique(sample.ids[kept], return_counts=True)
            split = _blend(ratios[ids], counts) * kept.mean()
        return np.append(split, 1 - kept.mean())

    ways = [shares(lead, whole) for lead in (-_CLOSE_FIT, _CLOSE_FIT) for whole in (False, True)]
    return Placement([*corpora, OTHER], fits, shares(0), np.min(ways, 0), np.max(ways, 0))


def _ratios(ids: NDArray[np.int64], usual: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give how many times likelier each token is in a corpus than in all of the model's text."""
    own = np.bincount(ids, minlength=len(usual)) / len(ids)
    return np.asarray((1 - _SMOOTHING) * own / usual + _SMOOTHING)


def _needed_fit(ids: NDArray[np.int64], usual: NDArray[np.float64]) -> float:
    """Give the least mean log ratio that counts as a fit, from the corpus's own held-out text."""
    folds = np.array_split(ids, _FOLDS)
    scores = [
        np.log(_ratios(np.concatenate(folds[:at] + folds[at + 1 :]), usual)[fold]).mean()
        for at, fold in enumerate(folds)
    ]
    return _NEEDED_PART * max(float(np.median(scores)), 0) - _MARGIN


def _lead(ratios: NDArray[np.float64], needed: NDArray[np.float64]) -> float:
    """Give how far a passage's (length, corpora) ratios, best blended, exceed the needed fit."""
    weights = _blend(ratios, np.ones(len(ratios), np.int64), _PASSAGE_ROUNDS)
    return float(np.log(ratios @ weights).mean() - weights @ needed)


def _blend(
    ratios: NDArray[np.float64], counts: NDArray[np.int64], rounds: int = _SAMPLE_ROUNDS
) -> NDArray[np.float64]:
    """Find the weights of the corpora under which the counted tokens are likeliest, by EM."""
    weights = np.full(ratios.shape[1], 1 / ratios.shape[1])
    for _ in range(rounds if len(counts) else 0):
        weights *= counts / (ratios @ weights) @ ratios / counts.sum()
    return weights
