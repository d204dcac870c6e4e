"""From a head and a tokenizer to an analysis."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import torch

from lmhead_tui.analysis.result import Analysis, HeadAnalysis
from lmhead_tui.checkpoint.facts import Location
from lmhead_tui.checkpoint.head import Head
from lmhead_tui.checkpoint.repair_record import silenced_mask
from lmhead_tui.checkpoint.tokenizer.loading import TokenizerSource
from lmhead_tui.compute.devices import run_where_it_fits
from lmhead_tui.compute.memory import check_memory
from lmhead_tui.compute.stream import RowStream
from lmhead_tui.detect.glitch.result import Glitches
from lmhead_tui.detect.glitch.score import score_glitches
from lmhead_tui.process_wide import short_switch_interval
from lmhead_tui.progress import Progress
from lmhead_tui.spectrum.result import Spectrum
from lmhead_tui.spectrum.svd import streamed_svd
from lmhead_tui.vocabulary.forms import Forms, classify_forms
from lmhead_tui.vocabulary.table import Vocabulary


def analyse(
    location: Location,
    head: Head,
    tokenizer: TokenizerSource,
    device: torch.device,
    progress: Progress,
    known: Spectrum | None = None,
) -> Analysis:
    """Compute the head's spectrum and glitch scores, and read the vocabulary.

    Pass the spectrum as `known` when only a config or the tokenizer has changed.
    """
    check_memory(*head.rows.shape, device)
    open_embedding = cache(partial(head.open_embedding, progress))
    run_notes: list[str] = []
    with short_switch_interval(), ThreadPoolExecutor(1) as background:
        fingerprint = background.submit(head.fingerprint)
        # Reading the tokens holds the GIL. The first pass makes many short calls, each of which
        # would wait for it, so the reading starts with the second pass.
        tokens = cache(lambda: background.submit(_read_tokens, tokenizer, head.rows.shape[0]))

        def measure(stream: RowStream) -> tuple[Spectrum, Glitches, str]:
            spectrum = known or streamed_svd(stream, progress, tokens)
            vocabulary = tokens().result()[0]
            silenced = silenced_mask(location, head.rows, vocabulary)
            glitches = score_glitches(
                stream, open_embedding, spectrum, vocabulary, progress, silenced
            )
            return spectrum, glitches, str(stream.device)

        try:
            spectrum, glitches, used = run_where_it_fits(
                measure, head.rows, device, run_notes.append
            )
        except BaseException:
            fingerprint.cancel()
            raise
    vocabulary, forms, token_notes = tokens().result()
    return Analysis(
        location=location,
        fingerprint=fingerprint.result(),
        notes=(*head.facts.notes, *token_notes, *run_notes),
        weights=HeadAnalysis(head.facts, used, spectrum, glitches),
        vocabulary=vocabulary,
        forms=forms,
    )


def _read_tokens(
    tokenizer: TokenizerSource, rows: int
) -> tuple[Vocabulary, Forms, tuple[str, ...]]:
    vocabulary, notes = tokenizer.vocabulary(rows)
    return vocabulary, classify_forms(vocabulary), notes
