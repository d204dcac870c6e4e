"""The flags that someone else dismissed, until a person decides each again."""

from dataclasses import dataclass

from lmhead_tui.audit.state import AuditState
from lmhead_tui.review.decision import Decision, StandingDecision
from lmhead_tui.vocabulary.literal import literal


@dataclass(frozen=True)
class ListedConflict:
    id: int | None
    filter: str | None
    """This is set in place of `id` where two standing decisions disagree."""
    flagged_by: str
    dismissed_by: str
    note: str | None
    """Why it was dismissed."""
    message: str


def list_conflicts(model: AuditState, reveal: bool = False) -> list[ListedConflict]:
    disputed = [one for _, one in sorted(model.review.standing.items()) if one.dissent]
    return [
        *(_listed(model, one, reveal, None, one.filter) for one in disputed),
        *(_listed(model, one, reveal, key, None) for key, one in sorted(model.conflicts.items())),
    ]


def _listed(
    model: AuditState,
    flag: Decision | StandingDecision,
    reveal: bool,
    token_id: int | None,
    filter: str | None,
) -> ListedConflict:
    dismissed_by = " and ".join(one.reviewer for one in flag.dissent)
    subject = f"the filter {filter!r}" if token_id is None else f"token {token_id}"
    notes = "; ".join(one.note for one in flag.dissent if one.note)
    return ListedConflict(
        id=token_id,
        filter=filter,
        flagged_by=flag.reviewer,
        dismissed_by=dismissed_by,
        note=model.prose(notes, reveal, token_id) or None,
        message=literal(
            f"{flag.reviewer} flagged {subject}, and {dismissed_by} dismissed it. "
            "It stays flagged until someone flags or dismisses it again."
        ),
    )
