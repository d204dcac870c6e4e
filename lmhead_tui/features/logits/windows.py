"""Cut texts into the windows that the model reads, without holding any text whole."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress
from lmhead_tui.reading.data import with_margins
from lmhead_tui.reading.texts import Text
from lmhead_tui.wording import counted

# A passage is encoded with this many characters on each side, so that it gets the same tokens
# as it would in the whole text.
_MARGIN = 256
_FEWEST_PASSAGE_CHARACTERS = 4096
_PASSAGE_CHARACTERS_PER_TOKEN = 32  # Enough for a passage of any prose to fill a window.

Tokens = NDArray[np.int64]
"""(n, 2): each token's id, and the offset of its first character in the text."""


@dataclass(frozen=True, eq=False)
class Window:
    text: int
    tokens: Tokens
    """The model's input, and one token more, which it is to predict."""
    contexts: int
    """How many of the input's last positions are measured."""


class Windows:
    """`total` contexts, shared evenly among the texts and spread evenly through each."""

    def __init__(
        self,
        texts: Sequence[Text],
        encoder: Tokenizer,
        length: int,
        stride: int,
        most: int | None,
        progress: Progress,
    ) -> None:
        self._texts, self._encoder = texts, encoder
        self.length, self.stride = length, stride
        self._passage = max(_FEWEST_PASSAGE_CHARACTERS, _PASSAGE_CHARACTERS_PER_TOKEN * length)
        # A text with a passage for every window is sampled, and never encoded whole.
        self._counts = [
            None if most and self._passages(text) * stride >= most else self._count(text, progress)
            for text in texts
        ]
        offered = [(most or 0) if count is None else count for count in self._counts]
        self._quotas = _even_shares(most, offered) if most else offered
        self.total = sum(self._quotas)

    def __iter__(self) -> Iterator[Window]:
        for index, (count, quota) in enumerate(zip(self._counts, self._quotas, strict=True)):
            if not quota:
                continue
            if count is None:
                yield from self._sampled(index, quota)
            else:
                ends = _spread(quota, count, self.stride)
                yield from self._cut(index, self._tokens(self._texts[index]), ends)

    def _passages(self, text: Text) -> int:
        return text.characters // self._passage

    def _count(self, text: Text, progress: Progress) -> int:
        """The contexts that a text holds."""
        tokens = 0
        for done, passage in enumerate(self._tokens(text)):
            progress(f"Encoding {text.name}", done, self._passages(text))
            tokens += len(passage)
        if tokens <= self.length:
            shorter = f", or --context-length {tokens - 1} or less" if tokens > 1 else ""
            raise LmheadError(
                f"{text.name} is too short: it has {counted(tokens, 'token')}, and a context of "
                f"{self.length:,} needs {self.length + 1:,}. Give a longer text{shorter}."
            )
        return tokens - self.length - 1 + self.stride

    def _sampled(self, index: int, quota: int) -> Iterator[Window]:
        text, windows = self._texts[index], -(-quota // self.stride)
        chosen = {(2 * i + 1) * self._passages(text) // (2 * windows) for i in range(windows)}
        for done, tokens in enumerate(self._tokens(text, chosen)):
            contexts = min(self.stride, quota - done * self.stride)
            yield from self._cut(index, iter([tokens]), [(self.stride, contexts)])

    def _cut(
        self, index: int, source: Iterator[Tokens], ends: Iterable[tuple[int, int]]
    ) -> Iterator[Window]:
        held, read = np.empty((0, 2), np.int64), 0
        for end, contexts in ends:
            stop = end + self.length + 1 - self.stride
            while read < stop:
                if (passage := next(source, None)) is None:
                    return
                held, read = np.r_[held[-self.length :], passage], read + len(passage)
            kept = len(held) - (read - stop)
            yield Window(index, held[kept - self.length - 1 : kept], contexts)

    def _tokens(self, text: Text, only: Collection[int] | None = None) -> Iterator[Tokens]:
        """A token belongs to the passage in which it starts."""
        for number, (around, core) in enumerate(
            with_margins(text.passages(self._passage), _MARGIN)
        ):
            if only is None or number in only:
                encoding = self._encoder.encode(around, add_special_tokens=False)
                starts = np.array([start for start, _ in encoding.offsets], np.int64) - core.start
                own = (starts >= 0) & (starts < len(core))
                tokens = np.c_[np.array(encoding.ids, np.int64), starts + number * self._passage]
                yield tokens[own]


def _even_shares(total: int, offered: Sequence[int]) -> list[int]:
    """Equal shares, with what one text cannot supply going to the others."""
    shares = [0] * len(offered)
    smallest_first = sorted(range(len(offered)), key=offered.__getitem__)
    for done, index in enumerate(smallest_first):
        shares[index] = min(offered[index], -(-total // (len(offered) - done)))
        total -= shares[index]
    return shares


def _spread(quota: int, count: int, stride: int) -> Iterator[tuple[int, int]]:
    """Yield each window's end among the text's `count` contexts, and how many it measures."""
    windows, skipped = -(-quota // stride), count - quota
    for index in range(windows):
        taken = min(quota, (index + 1) * stride)
        end = taken + (2 * index + 1) * skipped // (2 * windows)
        yield max(end, stride), taken - index * stride
