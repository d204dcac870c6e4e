"""What a model did when it was run. It holds measurements, and the rules judge them."""

import json
import math
from dataclasses import asdict, dataclass
from typing import Any, Self, TypeVar, get_origin, get_type_hints

VERSION = 1
"""Raise it when the texts or the measurements change. An older run is then made again."""
_Record = TypeVar("_Record")


@dataclass(frozen=True)
class Reading:
    """How well a model predicts a passage that it is given twice. Losses are nats a token."""

    first: float
    second: float
    guessing: float
    """The loss of a model that picks tokens at random."""
    tokens: int

    @property
    def total(self) -> float:
        """The loss on the whole first copy, which compares across tokenizers."""
        return self.first * self.tokens

    @property
    def is_finite(self) -> bool:
        """Whether both losses are numbers."""
        return math.isfinite(self.first + self.second)

    @property
    def copies(self) -> bool:
        """Whether the model predicts the second copy far better than the first."""
        return self.second < max(1.0, self.first / 3)

    @property
    def is_good(self) -> bool:
        """Whether the model reads as well as the smallest sound releases do."""
        return self.copies and self.first < 0.3 * self.guessing


@dataclass(frozen=True)
class Answer:
    question: str
    text: str
    """The text is unescaped."""
    ids: tuple[int, ...]
    stopped: bool
    """Whether the model stopped by itself, without first writing past the end of its turn."""
    ran_on: bool
    """Whether it loops or writes the next turn. If neither this nor `stopped`, it was cut off."""
    on_topic: bool
    """Whether it begins with the right answer."""


@dataclass(frozen=True)
class Chats:
    answers: tuple[Answer, ...]
    answer_loss: float
    """The loss on short right answers, in nats a token."""
    stop_chance: float
    """The median chance of a stop right after such an answer."""
    turn_end: int | None
    """The token with which the template ends a turn, if generation does not stop on it."""
    turn_end_chance: float
    still_reasoning: bool
    """Whether its answers were cut off inside a tag such as <think>."""
    stops_without_settings: bool = False
    """Whether it stops once the penalties and bans of its generation config are left out."""

    @property
    def stopped(self) -> int:
        """How many of the answers ended by themselves."""
        return sum(answer.stopped for answer in self.answers)

    @property
    def mostly_stop(self) -> bool:
        """Whether at least half of the answers ended by themselves."""
        return 2 * self.stopped >= len(self.answers)

    @property
    def are_sensible(self) -> bool:
        """Whether it answers some question rightly, or at least finds right answers likely."""
        return any(answer.on_topic for answer in self.answers) or self.answer_loss < 3


@dataclass(frozen=True)
class Behaviour:
    served: bool = False
    """Whether a server ran the model, so that its weights were not read here."""
    writes_text: bool = True
    """False for an encoder and the like, which has no measurements."""
    failure: str = ""
    """This describes the failure, if the model raised an error or gave NaN."""
    reading: Reading | None = None
    """This is how it read the passage, or None if the tokenizer cannot spell that."""
    continuation: str = ""
    """How the model goes on from the passage's start, if it reads badly."""
    chats: Chats | None = None
    base_hash: str = ""
    base_reading: Reading | None = None

    def to_text(self) -> str:
        """Give the JSON that the cache and the review hold."""
        return json.dumps({"version": VERSION, **asdict(self)})

    @classmethod
    def from_text(cls, text: str) -> Self | None:
        """Read a stored run. One that is damaged or of another version counts as absent."""
        try:
            fields = json.loads(text)
            if fields.pop("version") != VERSION:
                return None
            readings = {
                key: fields[key] and _checked(Reading, fields[key])
                for key in ("reading", "base_reading")
            }
            return _checked(cls, fields | readings | {"chats": _chats(fields["chats"])})
        except (ValueError, LookupError, TypeError, AttributeError):
            return None


def _chats(fields: dict[str, Any] | None) -> Chats | None:
    if fields is None:
        return None
    answers = [one | {"ids": tuple(map(int, one["ids"]))} for one in fields["answers"]]
    return _checked(Chats, fields | {"answers": tuple(_checked(Answer, one) for one in answers)})


def _checked(kind: type[_Record], values: dict[str, Any]) -> _Record:
    """A review file can be edited by hand, so each value's type is checked."""
    for name, hint in get_type_hints(kind).items():
        if not isinstance(values[name], tuple if get_origin(hint) is tuple else hint):
            raise TypeError(name)
    return kind(**values)
