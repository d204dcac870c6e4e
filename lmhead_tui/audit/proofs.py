"""`verify`'s results in the review, where they outlive the cache and reach other machines.

A verified glitch stays one in later checkpoints until it is verified fine there. A token that was
verified fine is so for the weights that were run, and no others. A glitch from before format 3 was
not tried inside its words: it is kept, and counts only once it is verified again.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from lmhead_tui.analysis.repeats import GLITCH_BELOW
from lmhead_tui.audit.state import AuditState
from lmhead_tui.errors import LmheadError
from lmhead_tui.review.decision import Proof
from lmhead_tui.review.listing import ListedToken, Listing
from lmhead_tui.review.matching import match_entries
from lmhead_tui.review.store import Change

Proofs = dict[int, Proof]


def keep_proofs(model: AuditState) -> None:
    """Copy the cache's results to the review, and carry on if that cannot be written."""
    with suppress(LmheadError):
        model.review.refresh()
        glitches, fine = proofs_of(model)
        model.review.record(
            Change(
                proven_glitches=_changes(model.review.proven_glitches, glitches),
                proven_fine=_changes(model.review.proven_fine, fine),
            )
        )


def proofs_of(model: AuditState) -> tuple[Proofs, Proofs]:
    """Give the glitches and the suspects verified fine: the review's, updated from the cache."""
    glitches, fine = dict(model.review.proven_glitches), dict(model.review.proven_fine)
    repeats = model.stored.repeats
    if np.isnan(repeats).all() or (weights := model.weights_hash) is None:
        return glitches, fine
    suspects = model.analysis.glitches.untrained | model.mask_of(
        [key for key in glitches if key < model.rows]
    )
    for proofs, contrary, mask in (
        (glitches, fine, repeats < GLITCH_BELOW),
        (fine, glitches, (repeats >= GLITCH_BELOW) & suspects),
    ):
        for key in mask.nonzero()[0].tolist():
            proofs[key] = Proof(model.vocabulary.bytes_of(key), float(repeats[key]), weights, True)
            if key in contrary and contrary[key].weights_hash == weights:
                del contrary[key]
    return glitches, fine


def imported_proofs(model: AuditState, listing: Listing) -> tuple[Proofs, Proofs]:
    """The listing's glitches and tokens verified fine that this review should add."""
    same_head = listing.head_hash == model.analysis.fingerprint
    held_glitches, held_fine = model.review.proven_glitches, model.review.proven_fine
    glitches = {
        key: proof
        for key, proof in _matched(model, listing.proven_glitches).items()
        if proof.probability < GLITCH_BELOW
        and proof != held_glitches.get(key)
        and (
            key not in held_glitches
            or held_glitches[key].token != proof.token
            or proof.in_words > held_glitches[key].in_words
            or (same_head and proof.weights_hash == model.weights_hash and proof.in_words)
        )
    }
    fine = {
        key: proof
        for key, proof in _matched(model, listing.proven_fine if same_head else []).items()
        if proof.weights_hash == model.weights_hash and proof != held_fine.get(key)
    }
    return glitches, fine


def _matched(model: AuditState, entries: Sequence[ListedToken]) -> Proofs:
    return {
        key: Proof(
            model.vocabulary.bytes_of(key), entry.probability, entry.weights_hash, entry.in_words
        )
        for key, entry in match_entries(entries, model.vocabulary)[0].items()
        if entry.probability is not None and entry.weights_hash
    }


def _changes(held: Mapping[int, Proof], wanted: Mapping[int, Proof]) -> dict[int, Proof | None]:
    return {key: wanted.get(key) for key in {*held, *wanted} if held.get(key) != wanted.get(key)}
