"""Whether a model may ship: every check has passed, and every finding has a decision."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lmhead_tui.audit.kinship import refuse_unrelated
from lmhead_tui.audit.markers import marker_warnings
from lmhead_tui.audit.state import AuditState
from lmhead_tui.audit.views import Token
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.compare.result import Drift
from lmhead_tui.features.diagnose.result import Diagnosis, Status
from lmhead_tui.features.diagnose.rules.table import checked_rules
from lmhead_tui.features.importing.conflicts import ListedConflict, list_conflicts
from lmhead_tui.features.importing.merging import with_reviews
from lmhead_tui.inference.policy import RunPolicy
from lmhead_tui.progress import Progress, silent
from lmhead_tui.review.decision import BLUR_CATEGORIES
from lmhead_tui.review.listing import Listing
from lmhead_tui.review.reading import read_listing
from lmhead_tui.signoff.criteria import criteria_of
from lmhead_tui.signoff.finding import CheckpointFinding
from lmhead_tui.signoff.findings import (
    DecisionCounts,
    count_decisions,
    inherited_ids,
    required_ids,
    token_findings,
    undecided,
)
from lmhead_tui.signoff.kinds import GLITCH
from lmhead_tui.signoff.signature import SignedState, signed_state
from lmhead_tui.signoff.status import diagnose_open, with_status
from lmhead_tui.wording import some_ids

_GROUPS = {"sensitive": BLUR_CATEGORIES} | {name: (name,) for name in (*BLUR_CATEGORIES, GLITCH)}


@dataclass(frozen=True)
class Rules:
    categories: Collection[str] = ()
    """The categories to check: the lexicon's, "glitch" or "sensitive". Empty means all."""
    fail_flagged: bool = False
    max_drift: float | None = None
    """The most that ‖B - A‖ / ‖A‖ may be, for the head and for the other weights."""
    ignore: Collection[str] = ()
    """The rules of `diagnose` whose errors do not count."""
    signed: bool = False

    def __post_init__(self) -> None:
        for name in self.categories:
            if name.casefold() not in _GROUPS:
                raise LmheadError(
                    f"There is no category {name!r}. Choose from {', '.join(_GROUPS)}."
                )
        checked_rules(self.ignore)
        if self.max_drift is not None and not 0 <= self.max_drift < float("inf"):
            raise LmheadError("--max-drift is a number from 0 up, such as 0.05 for 5%.")

    def covers(self, category: str) -> bool:
        """Tell whether findings of this category count."""
        chosen = [_GROUPS[name.casefold()] for name in self.categories]
        return not chosen or any(category.casefold() in group for group in chosen)

    def check_pairing(self, has_against: bool) -> None:
        """Raise if a limit on drift is given with no model to measure it from."""
        if self.max_drift is not None and not has_against:
            raise LmheadError(
                "--max-drift needs --against, the earlier model to measure drift from."
            )


@dataclass(frozen=True)
class Check:
    model: str
    status: Status
    headline: str
    """The status in a sentence or two."""
    passed: bool
    """Whether the model is ready, and also meets whatever else the rules ask."""
    problems: list[CheckpointFinding]
    """The checkpoint's problems, with those that block first."""
    findings: DecisionCounts
    undecided: list[Token]
    flagged: list[Token]
    """The flagged tokens that fail the check. It is empty without `fail_flagged`."""
    conflicts: list[ListedConflict]
    drift: Drift | None
    signed: SignedState | None
    """None for a checkpoint that cannot be analysed."""
    warnings: list[str]
    unchecked: list[str] = field(default_factory=list)
    """The warnings that name rules which could not be run."""
    waived: list[str] = field(default_factory=list)
    """A sentence for each set of rules that the user chose not to run."""
    run: list[str] = field(default_factory=list)
    """What the model did when it was run, a line each."""
    inherited: int = 0
    """How many findings need no decision because the base model has them too."""


def read_review_file(path: Path) -> Listing:
    """Read a review file, and raise if the file is any other kind of list."""
    listing = read_listing(path)
    if listing.criteria is None:
        raise LmheadError(
            f"{path} is not a review file. Write one with `lmhead export MODEL --format review`."
        )
    return listing


def check_model(
    model: AuditState,
    rules: Rules | None = None,
    *,
    reviews: Sequence[Listing] = (),
    against: AuditState | None = None,
    reveal: bool = False,
    progress: Progress = silent,
    policy: RunPolicy | None = None,
    thorough: bool = False,
) -> Check:
    """Check a model. Given review files, it takes no decision from this machine's review.

    With no `policy` the model is not run, and slow checks are made only if `thorough`.
    """
    rules, warnings = rules or Rules(), []
    rules.check_pairing(against is not None)
    if {name.casefold() for name in rules.categories} == {GLITCH}:
        model.origin.require_weights()  # Otherwise it would pass without having looked at a token.
    for listing in reviews:
        refuse_unrelated(model, listing, against)
    if reviews:
        model, remarks = with_reviews(model, reviews)
        warnings += [*(line for one in reviews for line in _differences(model, one)), *remarks]
    model.review.refresh()

    diagnosis = diagnose_open(
        model,
        against,
        ignore=rules.ignore,
        policy=policy,
        thorough=thorough,
        reveal=reveal,
        progress=progress,
        covers=rules.covers,
    )
    unchecked = [one.sentence for one in diagnosis.unchecked]
    found = set(required_ids(model, against, rules.covers))
    left, conflicts = sorted(undecided(model, found)), list_conflicts(model, reveal)
    flagged = []
    if rules.fail_flagged:
        listed = {key for kind in token_findings(model, rules.covers) for key in kind.ids}
        flagged = [
            key
            for key in model.with_verdict("flagged")
            if key in listed or rules.covers(model.decisions[key].category or "")
        ]
    warnings += [*unchecked, *diagnosis.notes, *marker_warnings(model, reveal), *_doubts(model)]
    signed = signed_state(model, reveal, progress if rules.signed or policy or thorough else None)
    drift = None
    if against and rules.max_drift is not None:
        from lmhead_tui.features.compare.drift import measure_drift

        drift, notes = measure_drift(
            against, model, rules.max_drift, policy or RunPolicy(), progress
        )
        warnings += notes
    failures = (
        diagnosis.status is not Status.READY,
        flagged,
        drift and not drift.passed,
        rules.signed and not signed.valid,
    )
    return Check(
        model=model.name,
        status=diagnosis.status,
        headline=diagnosis.headline,
        passed=not any(failures),
        problems=_findings(diagnosis),
        findings=count_decisions(model, found),
        undecided=[model.token(key, reveal) for key in left],
        flagged=[model.token(key, reveal) for key in flagged],
        conflicts=conflicts,
        drift=drift,
        signed=signed,
        warnings=list(dict.fromkeys(warnings)),
        unchecked=unchecked,
        waived=[one.waiver for one in diagnosis.waived],
        run=list(diagnosis.run),
        inherited=len(inherited_ids(model, against)) if against else 0,
    )


def failed_check(name: str, found: Diagnosis) -> Check:
    """Give the check of a checkpoint too broken to analyse. It fails whatever is ignored."""
    diagnosis = with_status(found, None)
    unchecked = [one.sentence for one in diagnosis.unchecked]
    warning = f"No token was checked, since the head cannot be analysed. {diagnosis.refusal}"
    return Check(
        model=name,
        status=diagnosis.status,
        headline=diagnosis.headline,
        passed=False,
        problems=_findings(diagnosis),
        findings=DecisionCounts(0, 0, 0, 0),
        undecided=[],
        flagged=[],
        conflicts=[],
        drift=None,
        signed=None,
        warnings=[warning],
        unchecked=unchecked,
    )


def _findings(diagnosis: Diagnosis) -> list[CheckpointFinding]:
    return [
        *(CheckpointFinding(**one.to_json()) for one in diagnosis.problems),
        *(
            CheckpointFinding(**one.problem.to_json(), accepted=one.reason)
            for one in diagnosis.accepted
        ),
        *(CheckpointFinding(**one.to_json(), ignored=True) for one in diagnosis.ignored),
    ]


def _doubts(model: AuditState) -> Iterator[str]:
    """Yield the reasons why a pass may mean less than it seems to."""
    if not model.has_weights:
        yield "Only the tokenizer was checked. Glitch tokens cannot be found without the weights."
    elif caveat := model.analysis.glitches.caveat:
        yield caveat
    verified = model.verified
    if ids := [key for key in model.with_verdict("dismissed") if verified[key]]:
        yield f"Dismissed, though verified to be a glitch: {some_ids(ids)}."
    if ids := [token_id for token_id in model.markers if verified[token_id]]:
        yield (
            f"The model could not repeat a stop token or template marker ({some_ids(ids)}). "
            "Sound models often cannot, so only `diagnose` judges those."
        )


def _differences(model: AuditState, review: Listing) -> Iterator[str]:
    yield from criteria_of(model).differences(review.criteria or {})
    if review.head_hash != model.analysis.fingerprint:
        yield "The review was made on other weights. Its tokens were matched by their bytes."
