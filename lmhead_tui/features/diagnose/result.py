"""What a diagnosis gives. Free of torch."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Self


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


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
    """What the `fix` of a problem's rule needs to know. It is cached as JSON."""

    effect: str
    """Completes the sentence "`lmhead repair` ...", which is shown where a repair can be made."""
    ids: tuple[int, ...] = ()
    """Those of the problem's ids that the fix is safe for."""
    details: dict[str, Any] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Problem:
    """Its texts are safe to print: what they quote is escaped, and hidden if sensitive."""

    rule: str
    severity: Severity
    message: str
    remedy: str
    """What to do about it by hand."""
    ids: tuple[int, ...] = ()
    """All the tokens at fault. Some may lie past the head's last row."""
    fix: Fix | None = None
    evidence: tuple[str, ...] = ()
    """What was seen, a line each: an answer that ran on, or the first tensors at fault."""
    cause: str = ""
    """The likely cause, where the message does not give it."""
    repairable: bool = False
    """Whether `repair` can write this checkpoint, and its fix covers every token at fault."""

    @property
    def is_error(self) -> bool:
        return self.severity is Severity.ERROR

    def to_json(self) -> dict[str, Any]:
        return {
            "rule": self.rule,
            "severity": self.severity.value,
            "message": self.message,
            "evidence": list(self.evidence),
            "cause": self.cause,
            "remedy": self.remedy,
            "ids": list(self.ids),
            "repairable": self.repairable,
        }

    @classmethod
    def from_cache(cls, fields: Mapping[str, Any]) -> Self:
        """Rebuild a problem from the JSON of its `asdict`."""
        fix = fields["fix"] and Fix(**fields["fix"] | {"ids": tuple(fields["fix"]["ids"])})
        lists = {key: tuple(fields[key]) for key in ("ids", "evidence")}
        return cls(**{**fields, **lists, "severity": Severity(fields["severity"]), "fix": fix})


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
    refusal: str | None = None
    """Why the head could not be analysed, if it is too broken for that."""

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

    @classmethod
    def from_cache(cls, fields: Mapping[str, Any]) -> Self:
        """Rebuild a diagnosis from the JSON of its `asdict`."""
        added = [
            AddedToken(t["id"], t["text"], RowState(t["state"])) for t in fields["added"] or ()
        ]
        return cls(
            tuple(map(Problem.from_cache, fields["problems"])),
            tuple(UncheckedRules(tuple(u["rules"]), u["reason"]) for u in fields["unchecked"]),
            None if fields["added"] is None else tuple(added),
            refusal=fields["refusal"],
        )
