"""The lexicon and thresholds that decide which tokens need a decision."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from lmhead_tui.audit.state import AuditState
from lmhead_tui.detect.glitch.result import SCORE_VERSION

# Thresholds differ in their last digits from one device to another.
_DIGITS, _TOLERANCE = 4, 2e-3
_COMPARED = {
    "lexicon_hash": "The lexicon",
    "glitch_score_version": "The glitch score's version",
    "glitch_cut": "The glitch cut",
    "wps_threshold": "The WPS threshold",
    "fold_norm": "The setting of --fold-norm",
}


@dataclass(frozen=True)
class Criteria:
    lexicon: list[str]
    """The names of the word lists."""
    lexicon_hash: str
    glitch_score_version: int
    glitch_cut: float | None
    """None for a tokenizer alone, as is `wps_threshold`."""
    wps_threshold: float | None
    fold_norm: bool

    def differences(self, recorded: Mapping[str, object]) -> list[str]:
        """Return a sentence for each criterion that differs from what a review file recorded."""
        return [
            f"{name} has changed since the review: {recorded.get(key)} then, {vars(self)[key]} now."
            for key, name in _COMPARED.items()
            if not _same(recorded.get(key), vars(self)[key])
        ]


def criteria_of(model: AuditState, reveal: bool = False) -> Criteria:
    """Return the lexicon and thresholds that the model is judged by now."""
    return Criteria(
        lexicon=[model.prose(name, reveal) or name for name in model.lexicon.names],
        lexicon_hash=model.lexicon.fingerprint,
        glitch_score_version=SCORE_VERSION,
        glitch_cut=_rounded(model.analysis.glitches.cut) if model.has_weights else None,
        wps_threshold=_rounded(model.wps.threshold) if model.has_weights else None,
        fold_norm=model.origin.options.fold_norm,
    )


def _rounded(value: float) -> float:
    return float(f"{value:.{_DIGITS}g}")


def _same(then: object, now: object) -> bool:
    if isinstance(then, float) and isinstance(now, float):
        return math.isclose(then, now, rel_tol=_TOLERANCE)
    return then == now or now is None  # A tokenizer alone has no thresholds.
