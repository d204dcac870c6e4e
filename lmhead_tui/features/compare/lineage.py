"""Decide whether one model is derived from another. Free of torch."""

from dataclasses import dataclass
from typing import Literal

Lineage = Literal["identical", "derived", "rotated", "independent", "unclear"]
DESCENDED: tuple[Lineage, ...] = ("derived", "rotated")

DERIVED_FROM = 0.3
_UNRELATED_BELOW = 0.1
_PREDICTED_FROM, _UNPREDICTED_BELOW = 0.75, 0.6
_EVEN_FROM, _UNEVEN_BELOW = 0.9, 0.85
_LEAST_PREDICTED = 0.1


@dataclass(frozen=True)
class Likeness:
    """What two heads have in common, over the tokens that they share."""

    row_cosine: float | None
    """The median cosine between a token's centred rows in both heads. None for two widths.

    Each training picks a hidden basis of its own, so this is about 0 for models trained apart.
    """
    predicted: float | None
    """The share of the narrower head's directions that a linear map from the other predicts.

    It is corrected for chance. None if the cosine settles the lineage, or too few rows are shared.
    """
    evenness: float | None
    """1 if that map is a rotation, and less the more unevenly it stretches the directions."""


def head_lineage(likeness: Likeness) -> Lineage:
    """Give the lineage that the heads show. Only the other weights can show it to be identical."""
    cosine, predicted = likeness.row_cosine or 0, likeness.predicted
    if cosine >= DERIVED_FROM:
        return "derived"
    if predicted is None:
        return "unclear"
    # Where next to nothing is predicted, the map is noise, which is even too.
    evenness = (likeness.evenness or 0) if predicted >= _LEAST_PREDICTED else 0
    if predicted >= _PREDICTED_FROM or evenness >= _EVEN_FROM:
        return "rotated"
    if predicted < _UNPREDICTED_BELOW and evenness < _UNEVEN_BELOW and cosine < _UNRELATED_BELOW:
        return "independent"
    return "unclear"
