"""What a section of the report is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass

from lmhead_tui.audit.model import Model
from lmhead_tui.progress import Progress


@dataclass(frozen=True)
class Subject:
    model: Model
    against: Model | None
    """The earlier model, A, when the report compares it with `model`, B."""
    reveal: bool
    progress: Progress


@dataclass(frozen=True)
class Section:
    title: str
    facts: Mapping[str, object]
    """The variables of the template that is named after the section's module."""
