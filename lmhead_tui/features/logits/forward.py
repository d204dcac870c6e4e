"""Run the model over windows, and take the logits of their last positions."""

from collections.abc import Iterator, Sequence

import torch
from tokenizers import Tokenizer

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.logits.windows import Window
from lmhead_tui.inference.local import LocalRunner
from lmhead_tui.progress import Progress


def window_logits(
    runner: LocalRunner, windows: Sequence[Window]
) -> Iterator[tuple[list[Window], torch.Tensor]]:
    """Yield batches of windows that are of one length, in order, each with its (n, V) logits."""
    runner.check_ids([one.tokens[-1:, 0].tolist() for one in windows])
    sequences = [model_input(runner, one) for one in windows]
    for places, logits in runner.logit_batches(sequences, [one.contexts for one in windows]):
        yield [windows[at] for at in places], logits


def model_input(runner: LocalRunner, window: Window) -> list[int]:
    return runner.opening + window.tokens[:-1, 0].tolist()


def token_limit(runner: LocalRunner) -> int:
    """How many tokens of text the model can read at once."""
    return runner.context - len(runner.opening)


def check_head(runner: LocalRunner, rows: int) -> None:
    if runner.logit_count != rows:
        raise LmheadError(
            f"The model gives {runner.logit_count:,} logits, and the analysed head has "
            f"{rows:,} rows. Leave out --tensor, and give checkpoints of one model."
        )


def text_encoder(origin: Origin, progress: Progress) -> Tokenizer:
    if (encoder := origin.tokenizer(progress).encoder) is None:
        raise LmheadError(
            "This tokenizer's tokens can be listed, but it cannot encode text here. "
            "Give a tokenizer.json with --tokenizer."
        )
    return encoder


def refuse_non_finite(logits: torch.Tensor) -> None:
    if not logits.isfinite().all():
        raise LmheadError(
            "The model gave logits that are not finite. If it overflowed in half precision, "
            "give --device cpu. Otherwise its weights are damaged, or its training diverged."
        )
