"""Run every rule on a checkpoint, and read the result back from the cache."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.evidence import CannotCheckError
from lmhead_tui.features.diagnose.result import (
    AddedToken,
    Diagnosis,
    Fix,
    FixAction,
    Problem,
    RowState,
    Severity,
    UncheckedRules,
)
from lmhead_tui.features.diagnose.rules.table import RULES


def examine(case: Case) -> Diagnosis:
    """Its messages still hold marked quotations, and nothing in it is hidden yet."""
    problems: list[Problem] = []
    unchecked: dict[str, list[str]] = {}
    for name, check in RULES.items():
        try:
            problems.extend(check(case))  # What a rule found before it had to stop is kept.
        except CannotCheckError as error:
            unchecked.setdefault(str(error), []).append(name)
    return Diagnosis(
        tuple(sorted(problems, key=lambda problem: not problem.is_error)),
        tuple(UncheckedRules(tuple(rules), reason) for reason, rules in unchecked.items()),
        _added(case) if case.base else None,
    )


def _added(case: Case) -> tuple[AddedToken, ...]:
    states, rowless = {}, []
    with suppress(CannotCheckError):
        rowless = case.ids_without_row
        states = case.states
    added = [
        AddedToken(one, case.vocabulary.text_of(one), states.get(one, RowState.UNKNOWN))
        for one in case.new_ids
    ]
    return (*added, *(AddedToken(one, case.piece(one), RowState.NO_ROW) for one in rowless))


def from_facts(facts: Mapping[str, Any]) -> Diagnosis:
    added = facts["added"]
    return Diagnosis(
        tuple(map(_problem, facts["problems"])),
        tuple(UncheckedRules(tuple(one["rules"]), one["reason"]) for one in facts["unchecked"]),
        None
        if added is None
        else tuple(AddedToken(one["id"], one["text"], RowState(one["state"])) for one in added),
    )


def _problem(fields: Mapping[str, Any]) -> Problem:
    if fix := fields["fix"]:
        fix = Fix(
            FixAction(fix["action"]),
            tuple(fix["ids"]),
            tuple(fix["turn_ends"]),
            fix["trained_stop"],
        )
    severity, ids = Severity(fields["severity"]), tuple(fields["ids"])
    return Problem(fields["rule"], severity, fields["message"], fields["remedy"], ids, fix)
