"""Reasons why what a model writes may be unlike what it was trained on."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from lmhead_tui.analysis.sample import Sample
from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.mixture.result import Share

_MOST_SPECIAL = 0.1
_MOST_FOREIGN = 0.25
_RANDOM_ENTROPY = 0.97  # As a part of the entropy of tokens that are all equally likely.
_FEWEST_PASSAGES = 64


def cautions(model: AuditState, sample: Sample, scripts: Sequence[Share]) -> Iterator[str]:
    """Yield the warnings. Give `scripts` if the domains are the built-in ones."""
    frequencies = sample.frequencies
    if model.origin.source.settings().templates:
        yield (
            "This model has a chat template. A model that was tuned for chat writes like its "
            "tuning, so these shares mislead about its pretraining. Run this on its base model."
        )
    elif model.origin.location.base:
        yield "This is an adapter, so these shares blend its base's data with the fine-tune's."
    if (special := frequencies[model.vocabulary.is_kind("special")].sum()) > _MOST_SPECIAL:
        yield f"{special:.0%} of what the model wrote is special tokens, which are of no domain."
    if -frequencies @ np.log(frequencies.clip(1e-30)) > _RANDOM_ENTROPY * math.log(model.rows):
        yield "The model writes almost at random, as if untrained, so the shares mean nothing."
    if sum(one.share for one in scripts if one.name != "Latin") > _MOST_FOREIGN:
        yield (
            "Much of the text is not in Latin script. The built-in domains are defined in English, "
            "and count other languages as general. Give --reference with corpora in those."
        )
    if len(sample.ids) < _FEWEST_PASSAGES:
        yield "The sample is too small to say much. Raise --tokens."
