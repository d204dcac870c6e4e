"""What the rules on data are given. Files and a trainer's batches both come to this."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from lmhead_tui.wording import counted


@dataclass(frozen=True)
class Example:
    ids: list[int]
    trained: list[bool]
    """Which ids count in the loss."""
    answer: list[bool] | None
    """Which ids the assistant writes, its stops included. None for plain text."""
    place: str
    """This says where the example is, as in "line 3 of train.jsonl"."""
    cut_off: tuple[int, ...] = ()
    """The ids that the maximum length removed, where they are known."""
    stop_is_assumed: bool = False
    """Whether its last stop is not in the data, but one that a trainer is expected to append."""

    def cut_at(self, length: int) -> Self:
        """Return the example as a maximum length leaves it."""
        answer = self.answer and self.answer[:length]
        ids, cut_off = self.ids[:length], tuple(self.ids[length:])
        return replace(self, ids=ids, trained=self.trained[:length], answer=answer, cut_off=cut_off)

    def stop_places(self, stops: Collection[int]) -> list[int]:
        """Return the places of the stop tokens, leaving out those that come before any answer."""
        start = 1 if self.answer is None else max(1, [*self.answer, True].index(True))
        return [at for at in range(start, len(self.ids)) if self.ids[at] in stops]

    def keeps_stop(self, stops: Collection[int]) -> bool:
        """Say whether this example teaches the model to stop."""
        return any(self.trained[at] for at in self.stop_places(stops))

    def targets(self) -> Iterator[int]:
        """Yield each place at which the model is taught what it should write itself."""
        for at in range(1, len(self.ids)):
            if self.trained[at] and (self.answer is None or self.answer[at]):
                yield at


@dataclass(frozen=True)
class TrainingData:
    examples: list[Example]
    bos: int | None
    """The model's BOS token, if it has one."""
    needs_bos: bool
    """Whether the tokenizer or the template puts BOS before what the model is given in use."""
    max_length: int | None = None

    @cached_property
    def answers(self) -> list[Example]:
        """The chats and the completions."""
        return [one for one in self.examples if one.answer is not None]

    @cached_property
    def holders(self) -> Counter[int]:
        """For each id, how many examples hold it."""
        return Counter(token_id for one in self.examples for token_id in {*one.ids})

    def is_frequent(self, token_id: int) -> bool:
        """Say whether so many examples hold a token that it is a part of their format."""
        return 2 * self.holders[token_id] >= len(self.examples)


def share(some: Collection[Example], among: Collection[Example]) -> str:
    """Describe how many of the examples are meant, as in "0 of 400 examples"."""
    return f"{len(some):,} of {counted(len(among), 'example')}"


def opens_with_two(ids: list[int], bos: int | None) -> bool:
    """Say whether BOS is doubled. A longer run is padding, for which many models use BOS."""
    return ids[:2] == [bos, bos] and ids[2:4] != [bos, bos]
