"""No head is stored, and the config does not tie it to the embedding."""

from collections.abc import Iterator
from contextlib import suppress

from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.evidence import CannotCheckError
from lmhead_tui.features.diagnose.renaming import mending_renames
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule

NAME = "missing-head"


def check(case: Case) -> Iterator[Problem]:
    if case.origin.has_weights and not case.head and not _is_misnamed(case):
        yield Problem(
            NAME,
            Severity.ERROR,
            "The head is missing: none is stored, and tie_word_embeddings is false. transformers "
            "fills it with random numbers, so the model writes nonsense.",
            "If the model was trained with a tied head, set tie_word_embeddings to true in "
            "config.json. Otherwise use a checkpoint that was saved with its head.",
        )


def _is_misnamed(case: Case) -> bool:
    """Whether the head is stored under another name, which weights-mismatch reports."""
    with suppress(CannotCheckError, LmheadError):
        return bool(mending_renames(case))
    return False


RULE = Rule(NAME, check, stops_analysis=True, stops_run=True)
