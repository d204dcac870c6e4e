"""What a diagnosis says of the data besides its problems. Free of torch."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ExampleToken:
    id: int
    text: str | None
    """Exact and unescaped. None if it is sensitive and not revealed."""
    use: Literal["context", "trained", "cut off"]


@dataclass(frozen=True)
class WrittenToken:
    """How often the model wrote an added token, at a few of the places where the data has it."""

    id: int
    text: str | None
    places: int
    written: int


@dataclass(frozen=True)
class DataSummary:
    total: int
    """How many examples the files hold."""
    checked: int
    """How many of them were checked. The counts are of these."""
    keep_stop: int
    longest: int
    """The most tokens in an example, before any maximum length."""
    place: str
    """Where `example` is, as in "line 3 of train.jsonl"."""
    example: tuple[ExampleToken, ...]
    """This is the first example that loses its stop, or else the first of all."""
    written: tuple[WrittenToken, ...]
    notes: tuple[str, ...]
    """What was sampled, skipped or assumed. They are unescaped."""
