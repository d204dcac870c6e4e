"""Get a sample of the model's own text, from the cache or by running the model."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.analysis.sample import Sample, store_sample, stored_sample
from lmhead_tui.audit.state import AuditState
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.mixture.domains import EXAMPLES, PartFitter
from lmhead_tui.inference.opening import open_local_runner
from lmhead_tui.inference.runner import NotFiniteError
from lmhead_tui.progress import Progress, silent

if TYPE_CHECKING:
    from lmhead_tui.inference.local import LocalRunner

PASSAGE_TOKENS = 64
MOST_TOKENS = 1 << 24
CPU_TOKENS, LARGE_MODEL_CPU_TOKENS, GPU_TOKENS = 16_384, 8_192, 131_072
_LARGE_MODEL_WIDTH = 1536  # Such a model has about a billion parameters or more.
_EXAMPLE_TOKENS = 96


def check_tokens(tokens: int | None) -> None:
    """Refuse an effort that is out of range, before any model is opened."""
    if tokens is not None and not 1 <= tokens <= MOST_TOKENS:
        raise LmheadError(f"--tokens takes a number from 1 to {MOST_TOKENS:,}.")


def sample_of(model: AuditState, tokens: int | None = None, progress: Progress = silent) -> Sample:
    """Give a sample of about `tokens` tokens or, by default, as many as suit the device.

    By default a stored sample is used if it is as large as any default, so no model is loaded.
    """
    check_tokens(tokens)
    origin = model.origin
    origin.checkpoint()  # Raises for a tokenizer alone, or if the files have changed.
    stored = stored_sample(origin, tokens)
    if stored and (tokens or stored.ids.size >= _default_tokens(model, "cpu")):
        return stored
    runner = open_local_runner(origin, model.device, progress=progress)
    if runner.rows > model.rows:
        raise LmheadError(
            f"The model writes {runner.rows:,} tokens, and the tensor that was analysed has only "
            f"{model.rows:,} rows. Open it without --tensor."
        )
    tokens = tokens or _default_tokens(model, runner.device.type)
    sample = _new_sample(runner, tokens, model.rows, progress)
    store_sample(origin, sample, tokens)
    if not model.stored.sample or model.stored.sample.ids.size <= sample.ids.size:
        model.stored.sample = sample
    return sample


def _default_tokens(model: AuditState, device: str) -> int:
    if device != "cpu":
        return GPU_TOKENS
    is_large = len(model.spectrum.mean_row) >= _LARGE_MODEL_WIDTH
    return LARGE_MODEL_CPU_TOKENS if is_large else CPU_TOKENS


def _new_sample(runner: "LocalRunner", tokens: int, rows: int, progress: Progress) -> Sample:
    fitter = PartFitter(_expected_in_examples(runner, progress))
    length = max(1, min(PASSAGE_TOKENS, runner.context - len(runner.opening)))
    ids, fits, total = [], [], np.zeros(rows)
    for batch in runner.sample(-(-tokens // length), length, progress):
        ids.append(batch.ids.astype(np.int32))
        fits.append(fitter.fits(batch.expected))
        total[: runner.rows] += batch.expected.sum(0)
    frequencies = (total / total.sum()).astype(np.float32)
    return Sample(np.concatenate(ids), frequencies, np.concatenate(fits))


def _expected_in_examples(runner: "LocalRunner", progress: Progress) -> NDArray[np.float32]:
    """Give the (examples, V) mean next-token distribution over each example."""
    most = min(_EXAMPLE_TOKENS, runner.context)
    sequences = [[*runner.opening, *runner.encode(text)][:most] or [0] for text in EXAMPLES]
    expected = np.empty((len(sequences), runner.rows), np.float32)

    def on_batch(_: str, done: int, total: int) -> None:
        progress("Reading the examples of each domain", done, total)

    for place, logits in runner.logits(sequences, list(map(len, sequences)), on_batch):
        expected[place] = logits[:, : runner.rows].softmax(1).mean(0).cpu().numpy()
    if not np.isfinite(expected).all():
        raise NotFiniteError
    return expected
