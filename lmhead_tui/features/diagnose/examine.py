"""Run every rule on a checkpoint."""

from contextlib import suppress
from dataclasses import replace

from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.evidence import CannotCheckError, NotApplicableError
from lmhead_tui.features.diagnose.result import (
    AddedToken,
    Diagnosis,
    Problem,
    RowState,
    UncheckedRules,
)
from lmhead_tui.features.diagnose.rules.table import RULES


def examine(case: Case) -> Diagnosis:
    """Return the diagnosis. Its messages still hold marked quotations, and nothing is hidden."""
    problems: list[Problem] = []
    unchecked: dict[str, list[str]] = {}
    for rule in RULES.values():
        try:
            problems.extend(rule.check(case))  # What a rule found before it had to stop is kept.
        except NotApplicableError:
            pass
        except CannotCheckError as error:
            unchecked.setdefault(str(error), []).append(rule.name)
        except LmheadError:
            if case.analysis:
                raise
            # The fault that stopped the analysis stops this rule too. Another rule may explain it.
            unchecked.setdefault("The files cannot be read.", []).append(rule.name)
    return Diagnosis(
        tuple(_with_offer(one, case) for one in sorted(problems, key=lambda one: not one.is_error)),
        tuple(UncheckedRules(tuple(rules), reason) for reason, rules in unchecked.items()),
        _added(case) if case.base else None,
    )


def _with_offer(problem: Problem, case: Case) -> Problem:
    """The remedy names `repair` only where it can write this checkpoint."""
    if not (fix := problem.fix) or not case.can_be_rewritten:
        return problem
    offer = f" `lmhead repair` {fix.effect}" if fix.effect else ""
    covers_all = set(problem.ids) <= set(fix.ids)
    return replace(problem, remedy=problem.remedy + offer, repairable=covers_all)


def _added(case: Case) -> tuple[AddedToken, ...]:
    states, rowless, new = {}, [], []
    with suppress(CannotCheckError, LmheadError):
        new = case.new_ids
        rowless = case.ids_without_row
        states = case.states
    added = [
        AddedToken(one, case.vocabulary.text_of(one), states.get(one, RowState.UNKNOWN))
        for one in new
    ]
    return (*added, *(AddedToken(one, case.piece(one), RowState.NO_ROW) for one in rowless))
