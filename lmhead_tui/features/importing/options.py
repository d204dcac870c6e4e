"""How an import treats its rows."""

from dataclasses import dataclass

from lmhead_tui.review.decision import (
    Verdict,
)


@dataclass(frozen=True)
class ImportOptions:
    verdict: Verdict = "flagged"
    """Rows that have no verdict get this one, and likewise for `category`."""
    category: str | None = None
    overwrite: bool = False
    """Let the source win over newer decisions and over other reviewers' flags."""
    skip_unmatched: bool = False
    """Pass over a written-out token that the vocabulary lacks, which is otherwise a bad row."""
    dry_run: bool = False
