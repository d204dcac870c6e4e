"""A suggested token, and what led to it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Lead:
    token_id: int
    cosine: float
    led_by: int
    topic: int | None
    """The sensitive topic that holds it, or None for a neighbour of the user's flags."""
    reason: str
    """This says why the token is suggested, and spells no token."""
