"""The analysis of a tokenizer that has no weights beside it."""

from lmhead_tui.analysis.result import Analysis
from lmhead_tui.checkpoint.facts import Location
from lmhead_tui.checkpoint.tokenizer.loading import TokenizerSource
from lmhead_tui.vocabulary.forms import classify_forms

_NOTE = (
    "Only the tokenizer was audited. Glitch tokens, vectors, topics and most of a checkpoint's "
    "problems need the weights."
)


def analyse_vocabulary(location: Location, tokenizer: TokenizerSource) -> Analysis:
    """Read and classify the tokenizer's vocabulary."""
    vocabulary, notes = tokenizer.vocabulary(None)
    fingerprint = f"vocabulary-{vocabulary.fingerprint}"
    return Analysis(
        location, fingerprint, (_NOTE, *notes), vocabulary, classify_forms(vocabulary), None
    )
