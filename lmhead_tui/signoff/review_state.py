"""What a model's review holds, apart from its decisions on single tokens."""

from dataclasses import dataclass

from lmhead_tui.audit.markers import marker_warnings
from lmhead_tui.audit.standing import Standing, list_standing
from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.importing.conflicts import ListedConflict, list_conflicts
from lmhead_tui.signoff.signature import SignedState, signed_state


@dataclass(frozen=True)
class AcceptedProblem:
    rule: str
    ids: list[int]
    reason: str
    reviewer: str
    accepted_at: str


@dataclass(frozen=True)
class ReviewState:
    model: str
    flagged: int
    dismissed: int
    standing: list[Standing]
    conflicts: list[ListedConflict]
    accepted: list[AcceptedProblem]
    signed: SignedState
    warnings: list[str]


def review_state(model: AuditState, reveal: bool = False) -> ReviewState:
    """Gather the review's counts, standing decisions, conflicts, acceptances and signature."""
    return ReviewState(
        model=model.name,
        flagged=len(model.with_verdict("flagged")),
        dismissed=len(model.with_verdict("dismissed")),
        standing=list_standing(model, reveal),
        conflicts=list_conflicts(model, reveal),
        accepted=[
            AcceptedProblem(
                one.rule,
                one.ids,
                model.prose(one.reason, reveal) or "",
                one.reviewer,
                one.accepted_at,
            )
            for _, one in sorted(model.review.acceptances.items())
        ],
        signed=signed_state(model, reveal),
        warnings=marker_warnings(model, reveal),
    )
