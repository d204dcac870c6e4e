"""Decide which default changes to leave out, with a run of the model or without one."""

from collections.abc import Mapping, Sequence

from lmhead_tui.features.diagnose.result import RowState
from lmhead_tui.features.repair.plan import Plan, Withheld
from lmhead_tui.features.repair.tokens import GLITCHES
from lmhead_tui.features.trial.result import Harm

_MAY_BE_IN_USE = "Rows like these can be in use, which only running the model would show."


def for_use(plan: Plan, evidence: Mapping[int, str]) -> Withheld:
    """Withhold every change to a row that the model was seen to use, whatever a rule says of it."""
    return {
        (change.source, token_id): evidence[token_id]
        for change in plan.defaults
        for token_id in change.rows & evidence.keys()
    }


def for_doubt(plan: Plan) -> Withheld:
    """Withhold the changes that are only safe after a run.

    A row of noise can work, since a fine-tune may teach the layers to use it as it is. A row of
    zeros, a copy or an unused row cannot. A verified glitch has already failed on the model.
    """
    subject = plan.subject
    ids = {i for change in plan.defaults if change.source != GLITCHES for i in change.rows}
    distinct = (RowState.TRAINED, RowState.RANDOM)
    doubtful = {i for i, state in subject.head_states(ids).items() if state in distinct}
    return for_use(plan, dict.fromkeys(doubtful, _MAY_BE_IN_USE))


def for_harms(plan: Plan, harms: Sequence[Harm]) -> Withheld:
    """Withhold the default changes that are to blame. A harm of a named change is its cost."""
    by_default = {token_id for change in plan.defaults for token_id in change.ids}
    named = plan.named | (plan.rows.silence - by_default)
    withheld: dict[tuple[str, int | None], str] = {}
    for harm in reversed([harm for harm in harms if named.isdisjoint(harm.ids)]):
        for change in plan.defaults:
            if blamed := change.ids.intersection(harm.ids):
                withheld |= {(change.source, token_id): harm.evidence for token_id in blamed}
            elif not harm.ids and not change.ids:
                withheld[change.source, None] = harm.evidence
    # A rule may change a token that its problem does not name, and then only all of it can go.
    return {
        (source, None if (source, token_id) in plan.withheld else token_id): evidence
        for (source, token_id), evidence in withheld.items()
    }
