"""What a text costs under a pruned vocabulary, beside the original and the baseline."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import regex
from tokenizers import Tokenizer

from lmhead_tui.errors import LmheadError
from lmhead_tui.inference.logits.texts import Text
from lmhead_tui.inference.logits.texts import passages as read
from lmhead_tui.progress import Progress
from lmhead_tui.prune.bpe import Bpe
from lmhead_tui.prune.numbering import Numbering
from lmhead_tui.prune.result import Cost, Costs

if TYPE_CHECKING:
    from lmhead_tui.prune.evaluate import Scorer

# Cut before the space between two words where there is one, as pre-tokenizers do.
_PASSAGE = regex.compile(r".{1,1000}\Z|.{500,1000}(?<=\S)(?= \S)|.{1,1000}", regex.DOTALL)
_BATCH = 256


def measure(
    bpe: Bpe,
    plan: Numbering,
    baseline: Numbering,
    texts: Iterable[Text],
    scorer: "Scorer | None",
    sample_size: int,
    progress: Progress,
) -> Costs:
    """Tokens are counted over all of the text, and `scorer` reads `sample_size` passages of it."""
    passages = passages_of(whole for one in texts for whole in read(one.path, one.characters))
    sample = _spread(passages, sample_size) if scorer else []

    def cost_of(numbering: Numbering, original: int | None = None) -> Cost:
        encoder = bpe.pruned(numbering) if numbering.removed else bpe.encoder
        tokens = sum(map(len, _encoded(encoder, passages, progress)))
        if not tokens:
            raise LmheadError("The tokenizer finds no token in the text. Give another text.")
        growth = tokens / (original or tokens) - 1
        if scorer is None:
            return Cost(tokens, growth, None)
        bits = scorer.bits(list(_encoded(encoder, sample, progress)), numbering, progress)
        return Cost(tokens, growth, bits / _bytes(sample))

    before = cost_of(Numbering(plan.rows, ()))
    after = cost_of(plan, before.tokens)
    rival = after if baseline.removed == plan.removed else cost_of(baseline, before.tokens)
    return Costs(_bytes(passages), _bytes(sample), before, after, rival)


def passages_of(texts: Iterable[str]) -> list[str]:
    """All of the text, in stretches of at most 1,000 characters."""
    return [passage for text in texts for passage in _PASSAGE.findall(text)]


def _bytes(passages: Iterable[str]) -> int:
    return sum(len(passage.encode()) for passage in passages)


def _spread(passages: Sequence[str], count: int) -> list[str]:
    """At most `count`, evenly spaced."""
    count = min(count, len(passages))
    return [passages[(2 * index + 1) * len(passages) // (2 * count)] for index in range(count)]


def _encoded(
    encoder: Tokenizer, passages: Sequence[str], progress: Progress
) -> Iterator[list[int]]:
    """Each passage's ids. The encoder's padding, truncation and dropout are switched off."""
    encoder.no_padding()
    encoder.no_truncation()
    encoder.model.dropout = None
    for start in range(0, len(passages), _BATCH):
        progress("Encoding the text", start, len(passages))
        try:
            batch = encoder.encode_batch_fast(
                passages[start : start + _BATCH], add_special_tokens=False
            )
        except Exception as error:  # The library raises nothing narrower.
            raise LmheadError(
                "The tokenizer cannot encode the text: it lacks a character, and has no unknown "
                "token. Give a text in the model's own language."
            ) from error
        yield from (encoding.ids for encoding in batch)
