"""A large share of one script's tokens are likely glitches."""

from collections.abc import Iterator

import numpy as np

from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.evidence import CannotCheckError
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.vocabulary.scripts import NO_SCRIPT, SCRIPTS

NAME = "dead-script"
_LEAST_SHARE, _FEWEST_TOKENS = 0.25, 10


def check(case: Case) -> Iterator[Problem]:
    case.need_trained_head()
    if not case.analysis:
        raise CannotCheckError("The head cannot be analysed.")
    codes = case.analysis.forms.script_codes
    counted_in = case.vocabulary.is_kind("text") & ~case.matrices.silenced
    counted_in &= codes != SCRIPTS.index(NO_SCRIPT)
    dead = counted_in & case.analysis.glitches.untrained
    totals, deaths = (
        np.bincount(codes[mask], minlength=len(SCRIPTS)) for mask in (counted_in, dead)
    )
    for code in np.flatnonzero(deaths >= np.maximum(_LEAST_SHARE * totals, _FEWEST_TOKENS)):
        script = SCRIPTS[code]
        yield Problem(
            NAME,
            Severity.WARNING,
            f"{deaths[code]:,} of the {totals[code]:,} {script} tokens "
            f"({deaths[code] / totals[code]:.0%}) are likely glitches, so the model may garble "
            "text in that script.",
            "Verify them with `lmhead verify`. If the script matters, train on text in it.",
            tuple(np.flatnonzero(dead & (codes == code)).tolist()),
        )


RULE = Rule(NAME, check, names_glitches=True)
