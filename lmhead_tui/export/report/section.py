"""What a section of the report is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass

from lmhead_tui.audit.state import AuditState
from lmhead_tui.progress import Progress
from lmhead_tui.signoff.gate import Check


@dataclass(frozen=True)
class Subject:
    model: AuditState
    against: AuditState | None
    """The earlier model, A, when the report compares it with `model`, B."""
    reveal: bool
    progress: Progress
    check: Check
    """The gate's result, from which every section takes its counts."""
    run: bool | None
    """This is True for --run, False for --no-run, and None for neither."""


@dataclass(frozen=True)
class Section:
    title: str
    facts: Mapping[str, object]
    """The variables of the template that is named after the section's module."""
