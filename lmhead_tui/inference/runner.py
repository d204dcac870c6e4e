"""What every feature can ask of a model, wherever it runs. Free of torch."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.checkpoint.chat.template import Message
from lmhead_tui.errors import LmheadError
from lmhead_tui.inference.framing import Framing
from lmhead_tui.progress import Progress, silent

Ids = Sequence[int]
LogProbs = NDArray[np.float32]
RUNNING = "Running the model"
Item = TypeVar("Item")


class NotFiniteError(LmheadError):
    def __init__(self) -> None:
        super().__init__(
            "The model's logits are not finite. `lmhead diagnose` looks for the cause."
        )


@dataclass(frozen=True)
class Reply:
    ids: list[int]
    """What the model wrote, without the stop token."""
    stopped: bool
    """Whether the model ended by itself, before the limit."""


def shared_prefix(sequences: Sequence[Sequence[Item]]) -> list[Item]:
    """Give the leading ids, or characters, that all the sequences have in common."""
    columns = zip(*sequences, strict=False)
    return [items[0] for items in takewhile(lambda items: len(set(items)) == 1, columns)]


class Runner(ABC):
    """A model that is loaded here or served, with its tokenizer and chat template."""

    name: str
    """The name under which this runner's results are stored, apart from other runners'."""
    rows: int
    """The model reads and writes the ids below this."""
    context: int
    """The most tokens that the model reads at once."""
    stop_ids: tuple[int, ...]

    def __init__(self, framing: Framing) -> None:
        self.framing = framing
        self.opening = list(framing.opening)
        """The ids that come before plain text, such as BOS."""

    @property
    def text_start(self) -> list[int]:
        """The opening or, if there is none, a newline: a text's first token needs a context."""
        return self.opening or self.encode("\n") or [0]

    def encode(self, text: str) -> list[int]:
        """Give the text's ids, without the opening."""
        return self.framing.encode(text)

    def decode(self, ids: Ids) -> str:
        """Give the text of the ids, special tokens included. It is not escaped."""
        return self.framing.decode(list(ids))

    def chat(self, messages: Sequence[Message], prompt: bool = True) -> list[int] | None:
        """Give a chat's ids, or None if there is no template or it refuses these messages.

        With `prompt` they end where the assistant's answer begins. As in transformers, a chat
        opens with BOS only if its template writes one.
        """
        text = self.framing.render(messages, prompt)
        return self.encode(text) if text else None

    @abstractmethod
    def log_probs(
        self, prompts: Sequence[Ids], continuations: Sequence[Ids], progress: Progress = silent
    ) -> list[LogProbs]:
        """Give the log-probability of each token of each continuation, after its prompt.

        Give many at once: they are batched, and a prefix that they share is run only once.
        """

    @abstractmethod
    def generate(
        self,
        prompts: Sequence[Ids],
        most: int,
        suppress: Collection[int] = (),
        *,
        own_settings: bool = False,
        progress: Progress = silent,
    ) -> list[Reply]:
        """Continue each prompt greedily for at most `most` tokens, none of them in `suppress`.

        `own_settings` also applies the model's generation config: its penalties, bans, least
        length and stop strings. A prompt that is too long for the context loses its start.
        """

    def check_ids(self, sequences: Sequence[Ids]) -> None:
        """Refuse an id that the model has no row for."""
        if (highest := max(map(max, sequences), default=0)) >= self.rows:
            raise LmheadError(
                f"The tokenizer gives token id {highest}, which the model lacks. "
                "Give the model's own tokenizer with --tokenizer."
            )

    def _check_length(self, length: int) -> None:
        if length > self.context:
            raise LmheadError(
                f"The text has {length:,} tokens, and the model reads at most {self.context:,}."
            )

    def _with_room(self, prompts: Sequence[Ids], most: int) -> tuple[list[list[int]], int]:
        """The ends of the prompts, and how many tokens fit after the longest."""
        self.check_ids(prompts)
        kept = max(self.context - most, self.context // 2, 1)
        ends = [list(prompt[-kept:]) for prompt in prompts]
        return ends, max(1, min(most, self.context - max(map(len, ends), default=0)))
