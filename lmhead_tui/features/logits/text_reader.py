"""Have a model read texts, and measure its logits."""

from itertools import islice

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.cache.entry import Contents
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.logits.accumulator import Accumulator, distribution
from lmhead_tui.features.logits.baselines import noise_baselines
from lmhead_tui.features.logits.batch_statistics import measure
from lmhead_tui.features.logits.experiment import Experiment
from lmhead_tui.features.logits.forward import check_head, text_encoder, token_limit, window_logits
from lmhead_tui.features.logits.result import Geometry
from lmhead_tui.features.logits.sampling_plan import Cutoffs
from lmhead_tui.features.logits.store import PageWriter, Run, RunAddress
from lmhead_tui.features.logits.usage_meter import UsageMeter
from lmhead_tui.features.logits.windows import Windows
from lmhead_tui.inference.framing import read_framing
from lmhead_tui.inference.local import within_memory
from lmhead_tui.inference.opening import open_local_runner
from lmhead_tui.progress import Progress

_WINDOWS_AT_ONCE = 256


def read_texts(
    experiment: Experiment,
    weights: Origin,
    cutoffs: Cutoffs,
    address: RunAddress,
    progress: Progress,
) -> Contents:
    """Run the model over the texts, cache the contexts' pages, and return the summary."""
    origin, protocol, texts = experiment.origin, experiment.protocol, experiment.texts
    vocab_size, names = len(experiment.analysis.vocabulary), [text.name for text in texts]
    encoder = text_encoder(origin, progress)
    runner = open_local_runner(
        weights,
        experiment.device,
        framing=read_framing(origin, progress),
        untrained=address.random_init,
        progress=progress,
    )
    check_head(runner, vocab_size)
    length, stride = protocol.window(token_limit(runner))
    windows = Windows(texts, encoder, length, stride, protocol.contexts, progress)

    accumulator, writer, meter, done = Accumulator(names, cutoffs), PageWriter(address), None, 0
    with within_memory():
        if weights is origin and not address.random_init:
            rows = origin.head(progress).rows
            meter = UsageMeter(rows, experiment.analysis.spectrum, runner.device)
        remaining = iter(windows)
        while taken := list(islice(remaining, _WINDOWS_AT_ONCE)):
            for batch, logits in window_logits(runner, taken):
                progress("Running the model", done, windows.total)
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
        lambda: (page.fit_column("alpha", cutoffs.k_index) for page in writer.pages())
    )
    _, r2_median = distribution(
        lambda: (page.fit_column("r2", cutoffs.k_index) for page in writer.pages())
    )
    overall = accumulator.overall()
    geometry = Geometry(
        random_init=address.random_init,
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
