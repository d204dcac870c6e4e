"""Choose the glitches to take out of use: their rows look untrained, and the model fails them."""

import math
from collections.abc import Collection

import numpy as np

from lmhead_tui.analysis.repeats import GLITCH_BELOW
from lmhead_tui.compute.devices import choose_device
from lmhead_tui.features.repair.result import Stay
from lmhead_tui.features.repair.subject import Subject, ordinary_paragraphs
from lmhead_tui.features.trial.flags import looking_trained
from lmhead_tui.features.trial.words import added_tokens
from lmhead_tui.features.verify.run import verify_tokens
from lmhead_tui.progress import Progress

_MOST_CPU_WORK = 2.5e11
"""Tokens times parameters: what a laptop verifies and tries in a few minutes."""


def verify_suspects(subject: Subject, apart: Collection[int], progress: Progress) -> None:
    """Verify the suspects that could be retired. On a CPU, only as many as can be afforded."""
    if not (model := subject.model):
        return
    stayed = spared(subject, subject.unhealthy.difference(apart))
    ids = [token_id for token_id, why in stayed.items() if why is Stay.UNVERIFIED]
    ids.sort(key=lambda token_id: -model.analysis.glitches.scores[token_id])
    if ids and choose_device(model.device).type == "cpu":
        tensors = model.origin.source.tensors(progress).values()
        del ids[int(_MOST_CPU_WORK / sum(math.prod(one.shape) for one in tensors)) :]
    if ids:
        verify_tokens(model, ids, progress=progress)


def spared(subject: Subject, suspects: set[int]) -> dict[int, Stay]:
    """Give the reason why each suspect stays, for those that do. The last that holds counts."""
    if not (suspects and (model := subject.model)):
        return {}
    failed = np.flatnonzero(model.own_repeats < GLITCH_BELOW).tolist()
    added = set(np.flatnonzero(subject.vocabulary.is_kind("special")).tolist())
    ordinary: set[int] = set()
    if encoder := subject.origin.tokenizer().encoder:
        encodings = encoder.encode_batch_fast(ordinary_paragraphs(), add_special_tokens=False)
        ordinary = {token_id for encoding in encodings for token_id in encoding.ids}
        added.update(added_tokens(model))
    reasons = {
        Stay.UNVERIFIED: suspects.difference(failed),
        Stay.LOOKS_TRAINED: looking_trained(model, suspects),
        Stay.WORKS: {i for i in suspects if model.own_repeats[i] >= GLITCH_BELOW},
        Stay.ORDINARY: ordinary,
        Stay.DISMISSED: set(model.with_verdict("dismissed")),
        Stay.CHARACTER: {i for i in suspects if len(subject.vocabulary.bytes_of(i)) == 1},
        Stay.ADDED: added,
    }
    stayed = {token_id: why for why, ids in reasons.items() for token_id in suspects & ids}
    return stayed | protected(subject, suspects)


def protected(subject: Subject, ids: set[int]) -> dict[int, Stay]:
    """Give the reason for each token that stays even if it is flagged."""
    named = dict.fromkeys(ids & subject.named, Stay.NAMED)
    return named | dict.fromkeys(ids & subject.markers, Stay.MARKER)
