"""Whether a model may ship: every finding has a decision, and the head has not drifted too far."""

import copy
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from lmhead_tui.audit.importing import import_listing
from lmhead_tui.audit.model import Model
from lmhead_tui.audit.views import Token
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.compare.run import compare_models
from lmhead_tui.progress import Progress, silent
from lmhead_tui.review.decision import BLUR_CATEGORIES
from lmhead_tui.review.listing import Listing
from lmhead_tui.review.reading import read_listing
from lmhead_tui.review.store import Review
from lmhead_tui.signoff.criteria import criteria_of
from lmhead_tui.signoff.findings import (
    GLITCH,
    DecisionCounts,
    count_decisions,
    findings_by_category,
)

_GROUPS = {"sensitive": BLUR_CATEGORIES} | {name: (name,) for name in (*BLUR_CATEGORIES, GLITCH)}


@dataclass(frozen=True)
class Rules:
    categories: Collection[str] = ()
    """Of the lexicon, or "glitch", or "sensitive" for all but that. Empty means all."""
    fail_flagged: bool = False
    max_drift: float | None = None
    """The most that ‖B - A‖ / ‖A‖ may be."""

    def __post_init__(self) -> None:
        for name in self.categories:
            if name.casefold() not in _GROUPS:
                raise LmheadError(
                    f"There is no category {name!r}. Choose from {', '.join(_GROUPS)}."
                )
        if self.max_drift is not None and not 0 <= self.max_drift < float("inf"):
            raise LmheadError("--max-drift is a number from 0 up, such as 0.05 for 5%.")

    def covers(self, category: str) -> bool:
        chosen = [_GROUPS[name.casefold()] for name in self.categories]
        return not chosen or any(category.casefold() in group for group in chosen)

    def check_pairing(self, has_against: bool) -> None:
        if has_against != (self.max_drift is not None):
            raise LmheadError(
                "--against and --max-drift go together, as in --against A --max-drift 0.05."
            )


@dataclass(frozen=True)
class Drift:
    against: str
    relative_change: float | None
    """None where it is no measure of drift: for two widths, or two hidden bases."""
    limit: float
    passed: bool


@dataclass(frozen=True)
class Check:
    model: str
    passed: bool
    findings: DecisionCounts
    undecided: list[Token]
    flagged: list[Token]
    """Those that fail the check, so none without `fail_flagged`."""
    drift: Drift | None
    warnings: list[str]


def read_review_file(path: Path) -> Listing:
    listing = read_listing(path)
    if listing.criteria is None:
        raise LmheadError(
            f"{path} is not a review file. Write one with `lmhead export MODEL --format review`."
        )
    return listing


def check_model(
    model: Model,
    rules: Rules | None = None,
    *,
    review: Listing | None = None,
    against: Model | None = None,
    reveal: bool = False,
    progress: Progress = silent,
) -> Check:
    """Given a `review` file, it neither reads nor changes the review on this machine."""
    rules, warnings = rules or Rules(), []
    rules.check_pairing(against is not None)
    if review:
        model = copy.copy(model)
        model.review = Review(None)
        imported = import_listing(model, review)
        warnings += [*_differences(model, review), *imported.remarks()]
    model.review.refresh()
    decisions, groups = model.decisions, findings_by_category(model)
    found = {key for name, ids in groups.items() if rules.covers(name) for key in ids}
    undecided = found - decisions.keys()
    flagged = {
        key
        for key, one in decisions.items()
        if rules.fail_flagged
        and one.verdict == "flagged"
        and (key in found or rules.covers(one.category or ""))
    }
    drift = None
    if against and rules.max_drift is not None:
        comparison = compare_models(against, model, progress=progress)
        change = comparison.relative_change if comparison.same_basis else None
        within = change is not None and change <= rules.max_drift
        drift = Drift(against.name, change, rules.max_drift, within)
        warnings += comparison.notes
    return Check(
        model=model.name,
        passed=not undecided and not flagged and (drift is None or drift.passed),
        findings=count_decisions(found, decisions),
        undecided=[model.token(key, reveal) for key in sorted(undecided)],
        flagged=[model.token(key, reveal) for key in sorted(flagged)],
        drift=drift,
        warnings=warnings,
    )


def _differences(model: Model, review: Listing) -> Iterator[str]:
    yield from criteria_of(model).differences(review.criteria or {})
    if review.head_hash != model.analysis.fingerprint:
        yield "The review was made on other weights. Its decisions go by the tokens' bytes."
