"""What a text costs under a pruned vocabulary, beside the original and the baseline."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

import regex
from tokenizers import Tokenizer

from lmhead_tui.errors import LmheadError
from lmhead_tui.features.prune.bpe import Bpe
from lmhead_tui.features.prune.numbering import Numbering
from lmhead_tui.features.prune.result import Cost, Costs
from lmhead_tui.progress import Progress
from lmhead_tui.reading.texts import Text

if TYPE_CHECKING:
    from lmhead_tui.inference.local import LocalRunner

# Cut before the space between two words where there is one, as pre-tokenizers do.
_PASSAGE = regex.compile(r".{1,1000}\Z|.{500,1000}(?<=\S)(?= \S)|.{1,1000}", regex.DOTALL)
_READ_AT_ONCE = 1 << 20
_BATCH = 256


class CostMeter:
    """Tokens are counted over all of the text, and `runner` reads `sample_size` passages of it."""

    def __init__(
        self,
        bpe: Bpe,
        rows: int,
        texts: Sequence[Text],
        runner: "LocalRunner | None",
        sample_size: int,
        progress: Progress,
    ) -> None:
        self._bpe, self._texts, self._runner, self._progress = bpe, texts, runner, progress
        sizes = [len(passage.encode()) for passage in self._passages()]
        self._passage_count = len(sizes)
        chosen = _spread(len(sizes), sample_size if runner else 0)
        self._sample = [passage for at, passage in enumerate(self._passages()) if at in chosen]
        self.text_bytes, self.evaluated_bytes = sum(sizes), sum(sizes[at] for at in chosen)
        tokens, bits_per_byte = self._measured(bpe.encoder, Numbering(rows, ()))
        if not tokens:
            raise LmheadError("The tokenizer finds no token in the text. Give another text.")
        self.original = Cost(tokens, 0.0, bits_per_byte)

    def cost_of(self, numbering: Numbering) -> Cost:
        """Measure what the text costs under the vocabulary that `numbering` leaves."""
        if not numbering.removed:
            return self.original
        tokens, bits_per_byte = self._measured(self._bpe.pruned(numbering), numbering)
        return Cost(tokens, tokens / self.original.tokens - 1, bits_per_byte)

    def compare(self, plan: Numbering, baseline: Numbering) -> Costs:
        """Measure the text's cost under the original vocabulary, the plan and the baseline."""
        after = self.cost_of(plan)
        rival = after if baseline.removed == plan.removed else self.cost_of(baseline)
        return Costs(self.text_bytes, self.evaluated_bytes, self.original, after, rival)

    def _measured(self, encoder: Tokenizer, numbering: Numbering) -> tuple[int, float | None]:
        tokens = 0
        for done, ids in enumerate(_encoded(encoder, self._passages())):
            self._progress("Encoding the text", done, self._passage_count)
            tokens += len(ids)
        if self._runner is None:
            return tokens, None
        from lmhead_tui.features.prune.evaluate import pruned_bits

        sample = list(_encoded(encoder, self._sample))
        bits = pruned_bits(self._runner, sample, numbering, self._progress)
        return tokens, bits / self.evaluated_bytes

    def _passages(self) -> Iterator[str]:
        for text in self._texts:
            yield from passages_of(text.passages(_READ_AT_ONCE))


def passages_of(pieces: Iterable[str]) -> Iterator[str]:
    """All of one text, in stretches of at most 1,000 characters, however it comes in pieces."""
    last: list[str] = []
    for piece in pieces:
        found = _PASSAGE.findall("".join([*last, piece]))
        # What follows may yet move the last two cuts.
        yield from found[:-2]
        last = found[-2:]
    yield from last


def _spread(total: int, count: int) -> set[int]:
    """At most `count` of `range(total)`, evenly spaced."""
    count = min(count, total)
    return {(2 * index + 1) * total // (2 * count) for index in range(count)}


def _encoded(encoder: Tokenizer, passages: Iterable[str]) -> Iterator[list[int]]:
    """Each passage's ids. The encoder's padding, truncation and dropout are switched off."""
    encoder.no_padding()
    encoder.no_truncation()
    encoder.model.dropout = None
    waiting = iter(passages)
    while batch := list(islice(waiting, _BATCH)):
        try:
            encodings = encoder.encode_batch_fast(batch, add_special_tokens=False)
        except Exception as error:  # The library raises nothing narrower.
            raise LmheadError(
                "The tokenizer cannot encode the text: it lacks a character, and has no unknown "
                "token. Give a text in the model's own language."
            ) from error
        yield from (encoding.ids for encoding in encodings)
