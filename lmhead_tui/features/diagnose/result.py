"""What a diagnosis gives. Free of torch."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from typing import Any, Self

from lmhead_tui.features.diagnose.data_summary import DataSummary


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class Status(StrEnum):
    """Whether a model may be released, from worst to best."""

    BROKEN = "broken"
    UNCHECKED = "unchecked"
    REVIEW = "review"
    READY = "ready"


class Awaits(StrEnum):
    """What would let a check be made."""

    DIAGNOSE = "diagnose"
    RUN = "run"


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
        """Describe the state in words that can follow "is" or "are"."""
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
    """One thing that is wrong. Its texts are safe to print: quotations are escaped or hidden."""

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
        """Return whether this is an error, and not only a warning."""
        return self.severity is Severity.ERROR

    def to_json(self) -> dict[str, Any]:
        """Return the problem as `lmhead diagnose --json` prints it."""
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
    awaits: Awaits | None = None

    @property
    def sentence(self) -> str:
        """Say which rules were not checked, and why."""
        return f"Not checked: {', '.join(self.rules)}. {self.reason}"

    @property
    def waiver(self) -> str:
        """The sentence for rules that were left out by choice."""
        return f"Waived with {self.reason}: {', '.join(self.rules)}."


@dataclass(frozen=True)
class AddedToken:
    """A token that the base model lacks."""

    id: int
    text: str | None
    """The text is exact and unescaped, or None if it is sensitive and not revealed."""
    state: RowState

    @property
    def trained(self) -> bool:
        """Return whether training has changed the token's rows."""
        return self.state is RowState.TRAINED


@dataclass(frozen=True)
class Diagnosis:
    problems: tuple[Problem, ...] = ()
    """The errors come before the warnings."""
    unchecked: tuple[UncheckedRules, ...] = ()
    added: tuple[AddedToken, ...] | None = None
    """These are the tokens added since the base, or None if no base was given."""
    ignored: tuple[Problem, ...] = ()
    accepted: tuple[ProblemWithReason, ...] = ()
    refusal: str | None = None
    """Why the head could not be analysed, if it is too broken for that."""
    waived: tuple[UncheckedRules, ...] = ()
    """The checks that were not made, by choice. Each reason is --no-run, --ignore or accept."""
    run: tuple[str, ...] = ()
    """What the model did when it was run, a line each. Empty if it was not."""
    notes: tuple[str, ...] = ()
    data: DataSummary | None = None
    """This sums up the training data, or is None if none was given."""
    can_be_rewritten: bool = False
    """Whether `repair` can make the problems' fixes."""
    status: Status = Status.UNCHECKED
    """The model's one status, which also depends on its review. `signoff/status.py` sets it."""
    headline: str = ""
    """The status in a sentence or two."""

    @property
    def errors(self) -> tuple[Problem, ...]:
        """Return the problems that are errors."""
        return tuple(problem for problem in self.problems if problem.is_error)

    @property
    def warnings(self) -> tuple[Problem, ...]:
        """Return the problems that are only warnings."""
        return tuple(problem for problem in self.problems if not problem.is_error)

    @property
    def passed(self) -> bool:
        """Whether every check that applies was made or waived, and found no error."""
        return not (self.errors or self.unchecked)

    def waiving(self, rules: Collection[str], reason: str) -> Self:
        """Move these rules from `unchecked` to `waived`."""
        waived = tuple(name for one in self.unchecked for name in one.rules if name in rules)
        return replace(
            self,
            unchecked=self.unchecked_without(rules),
            waived=(*self.waived, UncheckedRules(waived, reason)) if waived else self.waived,
        )

    def unchecked_without(self, rules: Collection[str]) -> tuple[UncheckedRules, ...]:
        """Give `unchecked` with these rules taken out."""
        kept = [(one, tuple(n for n in one.rules if n not in rules)) for one in self.unchecked]
        return tuple(replace(one, rules=names) for one, names in kept if names)

    @property
    def awaiting_run(self) -> list[str]:
        """The rules that are unchecked because the model has not been run."""
        return [name for one in self.unchecked if one.awaits is Awaits.RUN for name in one.rules]

    def to_json(self) -> dict[str, Any]:
        """Return the diagnosis as `lmhead diagnose --json` prints it."""
        added = [
            {"id": one.id, "text": one.text, "trained": one.trained, "state": one.state.value}
            for one in self.added or ()
        ]
        return {
            "status": self.status.value,
            "headline": self.headline,
            "passed": self.passed,
            "problems": [problem.to_json() for problem in self.problems],
            "ignored": [problem.to_json() for problem in self.ignored],
            "accepted": [one.problem.to_json() | {"reason": one.reason} for one in self.accepted],
            "unchecked": [{"rules": list(u.rules), "reason": u.reason} for u in self.unchecked],
            "waived": [{"rules": list(u.rules), "reason": u.reason} for u in self.waived],
            "run": list(self.run),
            "notes": list(self.notes),
            "added": None if self.added is None else added,
            "data": self.data and asdict(self.data),
        }

    @classmethod
    def from_cache(cls, fields: Mapping[str, Any]) -> Self:
        """Rebuild a diagnosis from the JSON of its `asdict`."""
        added = [
            AddedToken(t["id"], t["text"], RowState(t["state"])) for t in fields["added"] or ()
        ]
        return cls(
            tuple(map(Problem.from_cache, fields["problems"])),
            tuple(
                UncheckedRules(tuple(u["rules"]), u["reason"], u["awaits"] and Awaits(u["awaits"]))
                for u in fields["unchecked"]
            ),
            None if fields["added"] is None else tuple(added),
            refusal=fields["refusal"],
            notes=tuple(fields["notes"]),
            can_be_rewritten=fields["can_be_rewritten"],
        )
