"""Added tokens are still at their initial rows, or cannot be told apart."""

from collections.abc import Iterator

from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.new_rows import TRAIN_THEM, give_new_rows, new_rows_fix
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.wording import counted

NAME = "untrained-added"
_NEVER_LEARNED = ("pad_token", "mask_token", "unk_token")


def check(case: Case) -> Iterator[Problem]:
    case.need_head()
    exempt = {*map(case.named_id, _NEVER_LEARNED), case.known_settings.pad_id} - {*case.chat_ids}
    untrained = case.untrained([one for one in case.added_ids if one not in exempt])
    new_ids = set(case.new_ids)
    if new := [one for one in untrained if one in new_ids]:
        what = f"Of the tokens added since the base, the model never learned {len(new):,}"
        yield _problem(case, Severity.ERROR, new, what, "")
    # The others that a chat uses have a rule of their own.
    if older := sorted({*untrained} - new_ids - {*case.chat_ids}):
        what = f"The model never learned {counted(len(older), 'added token')}"
        yield _problem(case, Severity.WARNING, older, what, " If nothing uses them, leave them.")


def _problem(case: Case, severity: Severity, ids: list[int], what: str, proviso: str) -> Problem:
    return Problem(
        NAME,
        severity,
        f"{what}: {case.describe_states(ids)}. It cannot read or write such a token properly.",
        TRAIN_THEM + proviso,
        tuple(ids),
        new_rows_fix(case, ids),
    )


RULE = Rule(NAME, check, give_new_rows)
