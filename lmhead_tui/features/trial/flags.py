"""Which flags are a reviewer's own choice, and which only follow lmhead's advice on glitches."""

from collections.abc import Collection

from lmhead_tui.analysis.repeats import GLITCH_BELOW
from lmhead_tui.audit.state import AuditState

LOOKS_TRAINED = (
    "Their rows look trained, so the model may use them although it failed to repeat them."
)
NEARLY_REPEATED = "The model nearly repeats them, so with other prompts it may write them."
_NEARLY = GLITCH_BELOW / 10
"""Another prompt can raise a token's probability tenfold, so the cut alone is no safe limit."""


def advised_flags(model: AuditState, ids: Collection[int]) -> set[int]:
    """Give those of the flagged `ids` that were flagged in bulk, as likely or verified glitches.

    Such a flag is meant to help the model, so it is not acted on where that would do harm. Any
    other flag was asked for by name, and is acted on whatever it costs.
    """
    if not model.has_weights:
        return set()
    suspects, hits = model.analysis.glitches.untrained | model.verified, model.sensitivity.hits
    return {key for key in ids if suspects[key] and key not in hits and model.decisions[key].bulk}


def looking_trained(model: AuditState, ids: Collection[int]) -> set[int]:
    """Give those of `ids` whose rows do not look untrained, which no default may silence."""
    if not ids:  # A tokenizer alone has no rows to look at.
        return set()
    untrained = model.analysis.glitches.untrained
    return {key for key in ids if not untrained[key]}


def nearly_repeated(model: AuditState, ids: Collection[int]) -> set[int]:
    """Give those of `ids` that failed verification only narrowly, which no default may ban."""
    return {key for key in ids if _NEARLY <= model.repeats[key] < GLITCH_BELOW}
