"""Have a model read texts, or a prompt, and measure its logits."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from tokenizers import Tokenizer

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.cache.entry import Contents
from lmhead_tui.checkpoint.config import Config
from lmhead_tui.checkpoint.source import open_source
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.logits.accumulator import Accumulator, distribution
from lmhead_tui.features.logits.baselines import noise_baselines
from lmhead_tui.features.logits.experiment import Experiment
from lmhead_tui.features.logits.forward import Forward
from lmhead_tui.features.logits.measures import NO_TOKEN, Measures
from lmhead_tui.features.logits.meter import UsageMeter
from lmhead_tui.features.logits.protocol import Cutoffs, Protocol
from lmhead_tui.features.logits.result import Geometry
from lmhead_tui.features.logits.statistics import measure
from lmhead_tui.features.logits.store import PageWriter, Run, RunAddress
from lmhead_tui.features.logits.windows import Window, Windows, leading_ids
from lmhead_tui.inference.loading import load_model
from lmhead_tui.progress import Progress

_POSITION_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len")


def read_texts(
    experiment: Experiment,
    weights: Origin,
    cutoffs: Cutoffs,
    place: RunAddress,
    progress: Progress,
) -> Contents:
    """Writes the contexts' pages, and gives the summary."""
    origin, protocol, texts = experiment.origin, experiment.protocol, experiment.texts
    vocab_size, names = len(experiment.analysis.vocabulary), [text.name for text in texts]
    encoder, length, stride = _layout(origin, protocol, progress)
    windows = Windows(texts, encoder, length, stride, protocol.contexts, progress)
    model = load_model(weights, experiment.device, untrained=place.random_init, progress=progress)
    forward = Forward(model, leading_ids(encoder), vocab_size)

    accumulator, writer, meter, done = Accumulator(names, cutoffs), PageWriter(place), None, 0
    with _within_memory():
        if weights is origin and not place.random_init:
            rows = origin.head(progress).rows
            meter = UsageMeter(rows, experiment.analysis.spectrum, forward.device)
        for batch in forward.batches(windows, length, stride):
            progress("Running the model", done, windows.total)
            logits = forward.logits(batch)
            measures, normalised = measure(logits, batch, cutoffs, protocol.temperature)
            accumulator.add(measures, normalised)
            writer.add(measures)
            if meter:
                meter.add(logits)
            done += len(measures)
    if not done:
        raise LmheadError("The text has too few tokens for its length. Give a file of prose.")
    writer.flush()

    progress("Summarising", 0, 0)
    histogram, alpha_median = distribution(
        lambda: (page.figure("alpha", cutoffs.lead) for page in writer.pages())
    )
    _, r2_median = distribution(
        lambda: (page.figure("r2", cutoffs.lead) for page in writer.pages())
    )
    overall = accumulator.overall()
    geometry = Geometry(
        random_init=place.random_init,
        context_length=length,
        stride=stride,
        temperature=protocol.temperature,
        k=cutoffs.k,
        contexts=done,
        fits=overall.fits,
        alpha_median=alpha_median,
        r2_median=r2_median,
        files=accumulator.files(),
        across_files=accumulator.across_files(),
        baselines=noise_baselines(vocab_size, cutoffs, protocol.temperature),
        correlations=overall.correlations,
        spectrum=accumulator.spectrum(),
        alpha_histogram=histogram,
    )
    return Run.contents(geometry, names, writer.starts, meter.usage() if meter else None)


class PromptReader:
    """Keeps the model loaded from one prompt to the next."""

    def __init__(
        self, origin: Origin, vocab_size: int, device: str, random_init: bool, progress: Progress
    ) -> None:
        self._origin, self._vocab_size = origin, vocab_size
        model = load_model(origin, device, untrained=random_init, progress=progress)
        self._forward = Forward(model, leading_ids(_encoder(origin, progress)), vocab_size)

    def read(self, prompt: str, protocol: Protocol, progress: Progress) -> Measures:
        """A context for each token, of the last that fit the context length."""
        encoder, length, _ = _layout(self._origin, protocol, progress)
        encoding = encoder.encode(prompt, add_special_tokens=False)
        if not encoding.ids:
            raise LmheadError("The prompt has no tokens. Type some text.")
        starts = [start for start, _ in encoding.offsets]
        tokens = np.c_[[*encoding.ids, NO_TOKEN], [*starts, len(prompt)]][-length - 1 :]
        batch = [Window(0, tokens, len(tokens) - 1)]
        progress("Running the model", 0, 0)
        with _within_memory():
            cutoffs = protocol.cutoffs(self._vocab_size)
            return measure(self._forward.logits(batch), batch, cutoffs, protocol.temperature)[0]


def _encoder(origin: Origin, progress: Progress) -> Tokenizer:
    if (encoder := origin.tokenizer(progress).encoder) is None:
        raise LmheadError(
            "This tokenizer's tokens can be listed, but it cannot encode text here. "
            "Give a tokenizer.json with --tokenizer."
        )
    return encoder


def _layout(origin: Origin, protocol: Protocol, progress: Progress) -> tuple[Tokenizer, int, int]:
    """(Encoder, context length, stride), known before the weights load."""
    encoder = _encoder(origin, progress)
    config = Config(open_source(origin.checkpoint()).json("config.json", progress))
    limits = (config.get(key) for key in _POSITION_KEYS)
    limit = next((one for one in limits if isinstance(one, int) and one > 0), None)
    return encoder, *protocol.window(limit and limit - len(leading_ids(encoder)))


@contextmanager
def _within_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, torch.OutOfMemoryError) as error:
        raise LmheadError(
            "Memory ran out while the model was running. Give a smaller --context-length or "
            "--stride, or another --device."
        ) from error
