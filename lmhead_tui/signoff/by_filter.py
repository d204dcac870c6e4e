"""Flag or dismiss all the tokens that a filter names."""

from typing import Any

from lmhead_tui.audit.decisions import decide
from lmhead_tui.audit.standing import decide_standing
from lmhead_tui.audit.state import AuditState
from lmhead_tui.review.decision import Verdict, checked_prose
from lmhead_tui.signoff.findings import typed_filter, undecided
from lmhead_tui.wording import counted

_ONLY_TODAY = (
    "Only today's tokens were decided. A standing decision on this filter would hide the new "
    "findings of later checkpoints."
)


def decide_by_filter(
    model: AuditState,
    filter: str,
    verdict: Verdict,
    reason: str,
    base: AuditState | None = None,
    **details: Any,
) -> tuple[str, list[str]]:
    """Make the decision, and return a sentence that says what was done, with any remarks.

    It is a standing decision, unless the filter has a word such as `finding`, which depends on
    the state of the review. Then it decides the undecided tokens that the filter names today.
    """
    chosen, done = typed_filter(filter, base=base), verdict.capitalize()
    if not chosen.names_findings(model):
        made = decide_standing(model, filter, verdict, reason, **details)
        tokens = counted(made.covers, "token")
        return f"{done} {tokens} by a standing decision on {made.filter!r}.", made.remarks
    ids = undecided(model, chosen.mask(model).nonzero()[0].tolist())
    note = checked_prose(reason, "reason", required=True)
    decided = decide(model, ids, verdict, note=note, as_group=True, **details)
    return f"{done} {counted(len(decided.ids), 'token')}.", [_ONLY_TODAY, *decided.remarks]
