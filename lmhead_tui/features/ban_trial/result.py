"""What a trial of a ban list gives. Free of torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrialAnswer:
    text: str
    """Sensitive tokens are blurred unless they were revealed."""
    tokens: int
    stopped: bool
    """Whether the model ended it, before the limit on its length did."""
    banned: int
    """How many of its tokens are on the list."""


@dataclass(frozen=True)
class TrialPrompt:
    prompt: str
    without_list: TrialAnswer
    with_list: TrialAnswer


@dataclass(frozen=True)
class BanTrial:
    stops: bool | None
    """Whether the model still stops. None if it did not stop even without the list."""
    message: str
    samples: list[TrialPrompt]
