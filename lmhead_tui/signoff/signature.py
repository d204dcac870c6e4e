"""Who signed a model off, and whether its files or its review have changed since."""

from dataclasses import dataclass, replace

from lmhead_tui.audit.state import AuditState
from lmhead_tui.progress import Progress, silent
from lmhead_tui.review.decision import Decision, Signature, StandingDecision
from lmhead_tui.review.hashes import content_hash
from lmhead_tui.vocabulary.literal import literal
from lmhead_tui.wording import listed, moment


@dataclass(frozen=True)
class SignedState:
    signature: Signature | None
    """The latest one that still holds, or else the latest. None if nobody has signed."""
    head_changed: bool
    review_changed: bool
    valid: bool
    """Whether the model is signed, and nothing has changed since."""
    message: str
    files_changed: bool = False
    head_only: bool = False
    """Whether the signature is an older one, which covers no file but the head."""


def signed_state(
    model: AuditState, reveal: bool = False, progress: Progress | None = silent
) -> SignedState:
    """Say whether a signature holds. With no `progress`, no weights are read to find out."""
    if not model.review.signatures:
        return SignedState(None, False, False, False, "Nobody has signed this model off.")
    head, review, files = model.analysis.fingerprint, review_hash(model), model.files_hash(progress)
    signature = max(
        model.review.signatures.values(),
        key=lambda one: (
            (one.head_hash == head, one.files_hash == files, one.review_hash == review),
            one.signed_at,
        ),
    )
    head_changed, review_changed = signature.head_hash != head, signature.review_hash != review
    files_changed = bool(files and signature.files_hash) and signature.files_hash != files
    changed = {
        "the head": head_changed,
        "the model's files": files_changed and not head_changed,
        "the review": review_changed,
    }
    by, caveat = f"{literal(signature.reviewer)} on {moment(signature.signed_at)}", ""
    if parts := [part for part, has_changed in changed.items() if has_changed]:
        verb = "has" if parts in (["the head"], ["the review"]) else "have"
        caveat = f", but {listed(parts)} {verb} changed since"
    elif not model.origin.source.locations:
        pass  # A head in memory has no other files.
    elif not signature.files_hash:
        caveat = ", but that signature covers only the head. Sign the model's files again"
    elif not files:
        caveat = ". Run `lmhead check --signed` to see whether the files are still the same"
    return SignedState(
        replace(signature, statement=model.prose(signature.statement, reveal) or ""),
        head_changed,
        review_changed,
        valid=not caveat,
        message=f"Signed by {by}{caveat}.",
        files_changed=files_changed,
        head_only=not signature.files_hash,
    )


def review_hash(model: AuditState) -> str:
    """Hash what was decided and why on this vocabulary, but not by whom or when.

    Notes count as a review file holds them, with hidden words blurred, so that a machine that
    has only that file arrives at the same hash. Signatures hold this hash, so it must not change.
    """
    review, holds = model.review, model.vocabulary.holds

    def said(one: Decision | StandingDecision, about: int | None = None) -> list[object]:
        prose = [model.prose(text, False, about) for text in (one.category, one.note)]
        return [one.verdict, *prose, one.root_cause, bool(one.dissent)]

    return content_hash(
        {
            "vocabulary": model.vocabulary.fingerprint,
            "decisions": {key: said(one, key) for key, one in model.own_decisions.items()},
            "blurs": {key: b.category for key, b in review.blurs.items() if holds(key, b.token)},
            "standing": {key: said(one) for key, one in review.standing.items()},
            "acceptances": {
                key: model.prose(one.reason, False) for key, one in review.acceptances.items()
            },
        }
    )
