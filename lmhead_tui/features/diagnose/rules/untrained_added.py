"""Added tokens are still at their initial rows, or cannot be told apart."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from lmhead_tui.features.diagnose.behaviour.result import Behaviour
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.new_rows import give_new_rows, new_rows_fix, train_them
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.wording import counted

NAME = "untrained-added"
_HARM = "The model may not read or write such a token properly."
_NEVER_LEARNED = ("pad_token", "mask_token", "unk_token")


def check(case: Case) -> Iterator[Problem]:
    case.need_head()
    exempt = {*map(case.named_id, _NEVER_LEARNED), case.known_settings.pad_id} - {*case.chat_ids}
    untrained = case.untrained([one for one in case.added_ids if one not in exempt])
    new_ids = set(case.new_ids)
    if new := [one for one in untrained if one in new_ids]:
        what = f"Of the tokens added since the base, {_look(new)}"
        yield _problem(case, Severity.ERROR, new, what, "")
    # The others that a chat uses have a rule of their own.
    if older := sorted({*untrained} - new_ids - {*case.chat_ids}):
        what = f"Of the added tokens, {_look(older)}"
        yield _problem(case, Severity.WARNING, older, what, " If nothing uses them, leave them.")


def judge(case: Case, behaviour: Behaviour, found: Sequence[Problem]) -> Iterator[Problem]:
    """A token that the model writes in its finished answers works, however its row looks."""
    answers = [one for one in behaviour.chats.answers if one.stopped] if behaviour.chats else []
    written = {key for answer in answers for key in answer.ids}
    for problem in (one for one in found if one.rule == NAME):
        if not (working := [key for key in problem.ids if key in written]):
            yield problem
        elif left := tuple(key for key in problem.ids if key not in written):
            yield _only(problem, left, case, working)


def _only(problem: Problem, ids: tuple[int, ...], case: Case, working: list[int]) -> Problem:
    fix = problem.fix and replace(problem.fix, ids=tuple(i for i in problem.fix.ids if i in ids))
    return replace(
        problem,
        message=f"Of the added tokens, {_look(ids)}: {case.names(ids)}. {_HARM}",
        ids=ids,
        fix=fix if fix and fix.ids else None,
        evidence=(f"The model does write {case.names(working)} in its answers.",),
    )


def _look(ids: Sequence[int]) -> str:
    return f"{counted(len(ids), 'looks', 'look')} untrained"


def _problem(case: Case, severity: Severity, ids: list[int], what: str, proviso: str) -> Problem:
    return Problem(
        NAME,
        severity,
        f"{what}: {case.describe_states(ids)}. {_HARM}",
        train_them(case) + proviso,
        tuple(ids),
        new_rows_fix(case, ids),
    )


RULE = Rule(NAME, check, give_new_rows, judge)
