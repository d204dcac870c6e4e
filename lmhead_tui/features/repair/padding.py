"""Plan the silencing of the rows that have no token."""

import numpy as np

from lmhead_tui.features.diagnose.result import Diagnosis, RowState
from lmhead_tui.features.repair.plan import DefaultChange, Plan

_SOURCE = "padding"
_LEARNED = (
    "These rows have no token, but they look learned. Restore the tokenizer that the model was "
    "trained with. Silencing them would destroy what they hold."
)


def plan_padding(plan: Plan, diagnosis: Diagnosis) -> None:
    """Silence each row with no token, unless a config names it or it looks learned."""
    subject = plan.subject
    padding = set(np.flatnonzero(subject.vocabulary.is_kind("padding")).tolist()) - subject.silenced
    named = padding & (subject.markers | subject.named)
    plan.leave("Rows with no token, which a config names.", named)
    # A rule that reads the base can know of more rows that are learned.
    faulted = {i for one in diagnosis.problems if not one.fix for i in one.ids}
    states = subject.head_states(padding - named - faulted - plan.rows.non_finite)
    learned = np.array([i for i, state in states.items() if state is RowState.TRAINED], np.intp)
    silenced = plan.allowed(_SOURCE, states.keys() - set(learned.tolist()))
    if len(learned) and subject.matrices.unused:
        learned = learned[~subject.matrices.pushed_down(learned)]
    plan.leave(_LEARNED, learned.tolist())
    plan.rows.silence |= silenced
    plan.step("silence", "A row with no token must not be sampled.", silenced)
    if silenced:
        plan.defaults.append(DefaultChange(_SOURCE, silenced, silenced))
