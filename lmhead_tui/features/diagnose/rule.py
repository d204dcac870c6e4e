"""What a rule is: a name, a check and, where it is safe, a fix."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from lmhead_tui.features.diagnose.behaviour.result import Behaviour
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.changes import Changes
from lmhead_tui.features.diagnose.result import Problem


@dataclass(frozen=True)
class Rule:
    name: str
    check: Callable[[Case], Iterator[Problem]]
    """Yields problems. It may raise `CannotCheckError` or `NotApplicableError` at any point."""
    fix: Callable[[Changes, Problem], None] | None = None
    """Adds what mends one of the rule's problems to a repair. Called only if it has a `fix`."""
    judge: Callable[[Case, Behaviour, Sequence[Problem]], Iterator[Problem]] | None = None
    """Yields the rule's problems once the model has run, in place of those that `check` found.

    It is given all the problems of the files. It must be quick, and load no torch.
    """
    stops_analysis: bool = False
    """Whether an error of this rule explains why the head could not be analysed."""
    stops_run: bool = False
    """Whether the model must not be built and run while an error of this rule stands."""
    names_glitches: bool = False
    """Whether its `ids` are ordinary glitch tokens, which a repair treats like any others."""
    names_sound_tokens: bool = False
    """Whether its `ids` are tokens that work, so that data may hold them."""
