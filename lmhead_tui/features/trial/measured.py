"""How many flagged words the model still writes, kept for the conclusion and the report."""

import json
from contextlib import suppress
from dataclasses import astuple

from lmhead_tui.audit.state import AuditState
from lmhead_tui.checkpoint.repair_record import read_record
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.trial.result import UNMEASURED, FlaggedWords
from lmhead_tui.review.hashes import content_hash

_CHANGES = {"ban": "With the ban list", "repair": "With `repair --flagged`"}


def remember_flagged_words(model: AuditState, change: str, written: FlaggedWords) -> None:
    """Keep what a "ban" or a "repair" achieved, for as long as the model and its flags stay."""
    with suppress(LmheadError):  # A review that cannot be written is no reason to stop.
        model.review.remember(_name(change), json.dumps([_state(model), astuple(written)]))


def what_flags_achieve(model: AuditState) -> list[str]:
    """Say how many flagged words the model can still write, or that this was not measured."""
    sentences = []
    if model.has_weights and model.analysis.glitches.silenced.any():
        with suppress(KeyError, TypeError, ValueError):  # Anyone can edit the record.
            written = FlaggedWords(**read_record(model.origin.location)["proof"]["flagged_words"])
            sentences.append(f"This model was repaired. {written.sentence}")
    for change, opening in _CHANGES.items():
        state, counts = json.loads(model.review.about.get(_name(change), "[null, null]"))
        if counts and state == _state(model):
            sentence = FlaggedWords(*counts).sentence
            sentences.append(f"{opening}: {sentence[0].lower()}{sentence[1:]}")
    if not sentences and not model.sensitivity.hits.keys().isdisjoint(
        model.with_verdict("flagged")
    ):
        return [UNMEASURED]
    return sentences


def _name(change: str) -> str:
    return f"flagged words after a {change}"


def _state(model: AuditState) -> str:
    return content_hash([model.origin.location.weights_stamp, model.with_verdict("flagged")])
