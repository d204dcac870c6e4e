"""Run both models, and measure how much likelier B finds each token than A does.

A fine-tune and its base read the same text, so a little of it shows every small difference. Models
that were trained apart differ most in what they choose to write, so each is sampled instead.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.analysis.sample import Sample
from lmhead_tui.audit.state import AuditState
from lmhead_tui.cache.entry import Contents
from lmhead_tui.cache.slots import Slot
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.compare.pair import Pair, PairedModel
from lmhead_tui.features.mixture.sampling import sample_of
from lmhead_tui.inference.opening import open_local_runner
from lmhead_tui.inference.policy import RunPolicy
from lmhead_tui.progress import Progress
from lmhead_tui.reading.texts import check_texts

_VERSION = 1
_PASSAGE_CHARACTERS, _PASSAGES_OF_EACH_TEXT = 400, slice(0, 4, 2)
_LEAD_TOKENS = 4  # With so little context, a prediction mostly reflects the opening token.
_RAREST_SHARE = 0.25
"""The least likely tokens are mostly junk, whose probabilities swing widely in any training."""
_SAMPLED_TOKENS = 8192
_ONE_OCCURRENCE = 1 / _SAMPLED_TOKENS
"""This is added to a word's frequency, so that a word that was written once cannot lead."""


@dataclass(frozen=True, eq=False)
class Shifts:
    """Natural logarithms of B's probability over A's, by id in B. NaN for a token that A lacks."""

    of_tokens: NDArray[np.float32]
    of_words: NDArray[np.float32]
    """The same, but damped for rare tokens, whose figures alone would be mostly noise."""


def shifts_on_shared_text(pair: Pair, policy: RunPolicy, progress: Progress) -> Shifts:
    """Compare mean log-probabilities on the built-in text, against the median token's change."""
    for model in (pair.a, pair.b):
        if not _slot(model).read():
            policy.check(model.origin, model.device, progress)
    in_a, in_b = _mean_log_probs(pair.a, progress), _mean_log_probs(pair.b, progress)
    # Tuning makes a model surer of itself, which lowers nearly every token, and shows no subject.
    usual = np.nanmedian(in_b[pair.b.shared.ids] - in_a[pair.a.shared.ids])
    return _shifts(pair, in_a, in_b - usual, float(np.nanquantile(in_a, _RAREST_SHARE)))


def shifts_in_own_text(pair: Pair, policy: RunPolicy, progress: Progress) -> Shifts:
    """Compare the tokens' frequencies in what each model writes unprompted."""
    for model in (pair.a, pair.b):
        if not _stored_sample(model):
            policy.check(model.origin, model.device, progress)
    samples = (
        _stored_sample(one) or sample_of(one, _SAMPLED_TOKENS, progress) for one in (pair.a, pair.b)
    )
    in_a, in_b = (np.log(one.frequencies.clip(np.finfo(np.float32).tiny)) for one in samples)
    shifts = _shifts(pair, in_a, in_b, math.log(_ONE_OCCURRENCE))
    # A piece of a word mostly shows how a tokenizer cuts, or one passage that repeated itself.
    shifts.of_words[[not token.startswith(b" ") for token in pair.b.vocabulary.tokens]] = 0
    return shifts


def _shifts(
    pair: Pair, in_a: NDArray[np.float32], in_b: NDArray[np.float32], floor: float
) -> Shifts:
    """Subtract two models' log-probabilities. For the words, the log `floor` is added to both."""
    before, after = in_a[pair.a.shared.ids], in_b[pair.b.shared.ids]
    plain, damped = np.full((2, pair.b.rows), np.nan, np.float32)
    plain[pair.b.shared.ids] = after - before
    with np.errstate(invalid="ignore"):  # A row that the model cannot write has NaN.
        damped[pair.b.shared.ids] = np.logaddexp(after, floor) - np.logaddexp(before, floor)
    return Shifts(plain, damped)


def _stored_sample(model: AuditState) -> Sample | None:
    sample = model.stored.sample
    return sample if sample and sample.ids.size >= _SAMPLED_TOKENS else None


def _slot(model: AuditState) -> Slot:
    origin = model.origin
    return origin.derived_slot("mean-log-probs", _VERSION, (origin.stamps, origin.identities()))


def _mean_log_probs(model: PairedModel, progress: Progress) -> NDArray[np.float32]:
    """Give (V,) each token's log-probability, averaged over every position of the text."""
    if stored := _slot(model).read():
        return stored.array("means")
    runner = open_local_runner(model.origin, model.device, progress=progress)
    from lmhead_tui.inference.local import within_memory

    sequences = [
        [*runner.text_start, *runner.encode(passage)][: runner.context]
        for text in check_texts([], progress)
        for passage in list(text.passages(_PASSAGE_CHARACTERS))[_PASSAGES_OF_EACH_TEXT]
    ]
    counts = [max(len(ids) - _LEAD_TOKENS, 1) for ids in sequences]
    total = np.zeros(runner.logit_count)
    with within_memory():
        for _, logits in runner.logit_batches(sequences, counts, progress):
            total += logits.log_softmax(1).sum(0).cpu().numpy()
    if np.isnan(total).any():
        raise LmheadError(f"{model.label} gives NaN. `lmhead diagnose` looks for the cause.")
    means = np.full(model.rows, np.nan, np.float32)
    means[: len(total)] = np.where(np.isinf(total), np.nan, total / sum(counts))[: model.rows]
    model.origin.keep_if_unchanged(_slot(model), Contents({}, {"means": means}))
    return means
