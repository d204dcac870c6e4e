"""Apply every rule: first to the files, and then to what the model did when it was run."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.behaviour.result import Behaviour
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.evidence import CannotCheckError, NotApplicableError
from lmhead_tui.features.diagnose.result import (
    AddedToken,
    Awaits,
    Diagnosis,
    Problem,
    RowState,
    UncheckedRules,
)
from lmhead_tui.features.diagnose.rules.table import RULE_NAMES, RULES
from lmhead_tui.features.diagnose.rules.template_broken import template_notes


def examine(case: Case) -> Diagnosis:
    """Apply the rules to the files. The messages still hold marked quotations."""
    if kind := case.classifier:
        reason = (
            f"This is a classifier or a reward model ({kind}). It writes no text, and has no "
            "output matrix to audit."
        )
        return Diagnosis(unchecked=(UncheckedRules(RULE_NAMES, reason),), notes=(reason,))
    problems, unchecked = apply_checks(
        case, {rule.name: partial(rule.check, case) for rule in RULES.values()}
    )
    notes: tuple[str, ...] = ()
    with suppress(LmheadError):
        notes = case.origin.source.notes(case.progress)
        notes += template_notes(case)
    return Diagnosis(
        _in_order(problems),
        unchecked,
        _added(case) if case.base else None,
        notes=notes,
        can_be_rewritten=any(one.fix for one in problems) and case.can_be_rewritten,
    )


def apply_checks(
    case: Case, checks: dict[str, Callable[[], Iterable[Problem]]]
) -> tuple[list[Problem], tuple[UncheckedRules, ...]]:
    """Return the problems that these checks find, and those of them that could not be made."""
    problems: list[Problem] = []
    unchecked: dict[tuple[str, Awaits | None], list[str]] = {}
    for name, check in checks.items():
        try:
            with np.errstate(over="ignore", invalid="ignore"):  # Damaged rows can be huge.
                problems.extend(check())  # What a rule found before it had to stop is kept.
        except NotApplicableError:
            pass
        except CannotCheckError as error:
            unchecked.setdefault((str(error), error.awaits), []).append(name)
        except LmheadError:
            if case.analysis and not case.origin.is_gone():
                raise
            # The files are gone, or have a fault that stopped the analysis. A rule may explain it.
            unchecked.setdefault(("The files cannot be read.", None), []).append(name)
    return problems, tuple(UncheckedRules(tuple(names), *why) for why, names in unchecked.items())


def with_behaviour(found: Diagnosis, behaviour: Behaviour, case: Case) -> Diagnosis:
    """Let the run answer the rules that awaited it, and lower or confirm what the rows showed."""
    awaiting = set(found.awaiting_run)
    concerned = awaiting | {problem.rule for problem in found.problems}
    judges: dict[str, Callable[[], Iterable[Problem]]] = {
        rule.name: partial(rule.judge, case, behaviour, found.problems)
        for rule in RULES.values()
        if rule.judge and rule.name in concerned and behaviour.writes_text
    }
    problems, unchecked = apply_checks(case, judges)
    problems += [one for one in found.problems if one.rule not in judges]
    # A machine runs a model only once it has searched all the weights and found them sound.
    has_read_weights = behaviour.writes_text and not behaviour.served
    settled = {name for name in awaiting if RULES[name].judge or has_read_weights}
    left = found.unchecked_without(settled)
    return replace(found, problems=_in_order(problems), unchecked=(*left, *unchecked))


def with_offers(found: Diagnosis) -> Diagnosis:
    """Name `repair` in the remedies, but only where it can write this checkpoint."""

    def offered(problem: Problem) -> Problem:
        if not (fix := problem.fix) or not found.can_be_rewritten:
            return problem
        offer = f" `lmhead repair` {fix.effect}" if fix.effect else ""
        covers_all = set(problem.ids) <= set(fix.ids)
        return replace(problem, remedy=problem.remedy + offer, repairable=covers_all)

    return replace(found, problems=tuple(map(offered, found.problems)))


def _in_order(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    return tuple(sorted(problems, key=lambda one: (not one.is_error, RULE_NAMES.index(one.rule))))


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
