"""What a diagnosis gives. Free of torch."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Self


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class FixAction(StrEnum):
    """What a repair would do about a problem's `ids`."""

    ADD_STOP_IDS = "add-stop-ids"
    NEW_ROWS = "new-rows"
    """Give the ids distinct rows, in the head and the embedding. Training must follow."""
    ADD_ROWS = "add-rows"
    """The ids lie past the last row."""
    UNTIE = "untie"
    REPLACE_NON_FINITE = "replace-non-finite"
    MARK_SPECIAL = "mark-special"
    SILENCE = "silence"


class RowState(StrEnum):
    """What a token's rows show of its training."""

    TRAINED = "trained"
    ZERO = "zero"
    MEAN = "mean"
    RANDOM = "random"
    COPIED = "copied"
    PIECES = "pieces"
    ALIKE = "alike"
    UNUSED = "unused"
    UNCHANGED = "unchanged"
    REPAIRED = "repaired"
    NON_FINITE = "non-finite"
    NO_ROW = "no-row"
    UNKNOWN = "unknown"

    @property
    def words(self) -> str:
        return _STATE_WORDS[self]


_STATE_WORDS = {
    RowState.TRAINED: "trained",
    RowState.ZERO: "still at zero",
    RowState.MEAN: "still at the mean row",
    RowState.RANDOM: "still as drawn at random",
    RowState.COPIED: "still copied from another row",
    RowState.PIECES: "still the mean of the old tokens that spell it",
    RowState.ALIKE: "not told apart from other added tokens",
    RowState.UNUSED: "like the rows that training never used",
    RowState.UNCHANGED: "unchanged since the base",
    RowState.REPAIRED: "still as made by a repair",
    RowState.NON_FINITE: "NaN or Inf",
    RowState.NO_ROW: "without a row",
    RowState.UNKNOWN: "not checked",
}


@dataclass(frozen=True)
class Fix:
    action: FixAction
    ids: tuple[int, ...] = ()
    """Those of the problem's ids that the action is safe for."""
    turn_ends: tuple[int, ...] = ()
    """Those of `ids` that end a turn or stop generation."""
    trained_stop: int | None = None
    """A trained stop token, from whose row the `turn_ends` can start."""


@dataclass(frozen=True)
class Problem:
    rule: str
    severity: Severity
    message: str
    """Safe to print: what it quotes is escaped, and hidden if sensitive."""
    remedy: str
    ids: tuple[int, ...] = ()
    """All the tokens at fault. Some may lie past the head's last row."""
    fix: Fix | None = None

    @property
    def repairable(self) -> bool:
        """Whether the fix covers every token at fault."""
        return self.fix is not None and set(self.ids) <= set(self.fix.ids)

    @property
    def is_error(self) -> bool:
        return self.severity is Severity.ERROR

    def to_json(self) -> dict[str, Any]:
        return {
            "rule": self.rule,
            "severity": self.severity.value,
            "message": self.message,
            "remedy": self.remedy,
            "ids": list(self.ids),
            "repairable": self.repairable,
        }


@dataclass(frozen=True)
class ProblemWithReason:
    problem: Problem
    reason: str


@dataclass(frozen=True)
class UncheckedRules:
    """Rules that could not be run, so that their silence means nothing."""

    rules: tuple[str, ...]
    reason: str

    @property
    def sentence(self) -> str:
        return f"Not checked: {', '.join(self.rules)}. {self.reason}"


@dataclass(frozen=True)
class AddedToken:
    """A token that the base model lacks."""

    id: int
    text: str | None
    """Exact and unescaped. None if it is sensitive and not revealed."""
    state: RowState

    @property
    def trained(self) -> bool:
        return self.state is RowState.TRAINED


@dataclass(frozen=True)
class Diagnosis:
    problems: tuple[Problem, ...] = ()
    """Errors first."""
    unchecked: tuple[UncheckedRules, ...] = ()
    added: tuple[AddedToken, ...] | None = None
    """None unless there was a base to compare with."""
    ignored: tuple[Problem, ...] = ()
    accepted: tuple[ProblemWithReason, ...] = ()

    @property
    def errors(self) -> tuple[Problem, ...]:
        return tuple(problem for problem in self.problems if problem.is_error)

    @property
    def warnings(self) -> tuple[Problem, ...]:
        return tuple(problem for problem in self.problems if not problem.is_error)

    @property
    def passed(self) -> bool:
        return not self.errors

    def without(self, rules: Collection[str]) -> Self:
        """With the problems of these rules moved to `ignored`."""
        return replace(
            self,
            problems=tuple(one for one in self.problems if one.rule not in rules),
            ignored=(*self.ignored, *(one for one in self.problems if one.rule in rules)),
        )

    def to_json(self) -> dict[str, Any]:
        added = [
            {"id": one.id, "text": one.text, "trained": one.trained, "state": one.state.value}
            for one in self.added or ()
        ]
        return {
            "passed": self.passed,
            "problems": [problem.to_json() for problem in self.problems],
            "ignored": [problem.to_json() for problem in self.ignored],
            "accepted": [one.problem.to_json() | {"reason": one.reason} for one in self.accepted],
            "unchecked": [{"rules": list(u.rules), "reason": u.reason} for u in self.unchecked],
            "added": None if self.added is None else added,
        }
