"""Sign a model off, and say whether it passed the check at that time."""

from dataclasses import dataclass, replace

from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.diagnose.behaviour.observing import keep_run
from lmhead_tui.inference.policy import RunPolicy
from lmhead_tui.progress import Progress, silent
from lmhead_tui.review.decision import Signature, checked_prose
from lmhead_tui.review.store import Change
from lmhead_tui.signoff.gate import check_model
from lmhead_tui.signoff.signature import review_hash


@dataclass(frozen=True)
class SignOff:
    model: str
    head_hash: str
    review_hash: str
    statement: str
    reviewer: str
    signed_at: str
    files_hash: str
    check_passed: bool
    """Whether the check passed. A model that fails it is signed all the same."""


def sign_off(
    model: AuditState,
    statement: str = "",
    reveal: bool = False,
    progress: Progress = silent,
    against: AuditState | None = None,
    reviewer: str | None = None,
    policy: RunPolicy | None = None,
) -> SignOff:
    """Sign the model's files and its review, in place of this reviewer's earlier signature."""
    statement = checked_prose(statement, "statement")
    model.catch_up(progress)
    passed = check_model(
        model, against=against, progress=progress, policy=policy, thorough=True
    ).passed
    signature = Signature(
        model.analysis.fingerprint,
        review_hash(model),
        statement,
        files_hash=model.files_hash(progress) or "",
    )
    if reviewer:
        signature = replace(signature, reviewer=checked_prose(reviewer, "name", required=True))
    keep_run(model)
    model.review.apply(Change(signatures={signature.key: signature}))
    shown = vars(signature) | {"statement": model.prose(statement, reveal) or ""}
    return SignOff(model.name, **shown, check_passed=passed)
