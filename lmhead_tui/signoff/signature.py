"""Who signed a model off, and whether its head or its review has changed since."""

from dataclasses import dataclass, replace

from lmhead_tui.audit.model import Model
from lmhead_tui.review.decision import Decision, Signature, StandingDecision
from lmhead_tui.review.hashes import content_hash
from lmhead_tui.vocabulary.literal import literal
from lmhead_tui.wording import moment


@dataclass(frozen=True)
class SignedState:
    signature: Signature | None
    """The latest one that still holds, or else the latest. None if nobody has signed."""
    head_changed: bool
    review_changed: bool
    valid: bool
    """Signed, and nothing has changed since."""
    message: str


def signed_state(model: Model, reveal: bool = False) -> SignedState:
    if not model.review.signatures:
        return SignedState(None, False, False, False, "Nobody has signed this model off.")
    head, review = model.analysis.fingerprint, review_hash(model)
    signature = max(
        model.review.signatures.values(),
        key=lambda one: (one.head_hash == head, one.review_hash == review, one.signed_at),
    )
    head_changed, review_changed = signature.head_hash != head, signature.review_hash != review
    since = {
        (False, False): ".",
        (True, False): ", but the head has changed since.",
        (False, True): ", but the review has changed since.",
        (True, True): ", but the head and the review have changed since.",
    }[head_changed, review_changed]
    return SignedState(
        replace(signature, statement=model.prose(signature.statement, reveal) or ""),
        head_changed,
        review_changed,
        valid=not head_changed and not review_changed,
        message=f"Signed by {literal(signature.reviewer)} on {moment(signature.signed_at)}{since}",
    )


def review_hash(model: Model) -> str:
    """Of what was decided and why, on this vocabulary, and not of by whom or when.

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
