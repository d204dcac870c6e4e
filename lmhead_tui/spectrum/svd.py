"""The streamed SVD: two passes over the head, then the coherence of every pole."""

import time
from collections.abc import Callable

import torch

from lmhead_tui.compute.precision import full_precision
from lmhead_tui.compute.stream import RowStream
from lmhead_tui.progress import Progress, silent
from lmhead_tui.spectrum.coherence import chance_vcs, cluster_vcs, inverse_or_zero
from lmhead_tui.spectrum.gram import gram_and_mean, right_vectors
from lmhead_tui.spectrum.projection import project
from lmhead_tui.spectrum.result import POLE_DEPTH, Poles, Spectrum

_IDLE_ALLOWANCE = 1.1
"""Workers wait a little even on a quiet machine, so 1.9 cores in use counts as 2."""


def streamed_svd(
    stream: RowStream,
    progress: Progress = silent,
    before_second_pass: Callable[[], object] = lambda: None,
) -> Spectrum:
    """Compute the spectrum of a head in two passes over its rows, without ever holding U."""
    count, width = stream.rows.shape
    vectors = min(count, width)
    # Work is counted in first-pass rows, so that one bar and its time left span all the steps.
    eigh_work, pole_work = 30 * width, POLE_DEPTH // 3
    work = _WorkCounter("SVD", 3 * count + eigh_work + 2 * vectors * pole_work, progress)
    with full_precision():
        # The first pass also shows how many cores other programs have left free for eigh.
        wall, cpu = time.perf_counter(), time.process_time()
        gram, mean_row = gram_and_mean(stream, work.advancer(1))
        cores_used = (time.process_time() - cpu) / (time.perf_counter() - wall)
        directions = right_vectors(gram, vectors, int(cores_used * _IDLE_ALLOWANCE))
        del gram
        work.advancer(eigh_work)(1)
        before_second_pass()
        projection = project(stream, directions, POLE_DEPTH, work.advancer(2))

        # P's column lengths are more accurate than the eigenvalues, and may reorder near ties.
        singular_values, order = projection.column_lengths.sort(descending=True, stable=True)
        ids, values = projection.pole_ids[order], projection.pole_values[order]
        # A vector's sign is arbitrary. Choose the one that makes its largest entry positive.
        flipped = -values[:, 1, 0] > values[:, 0, 0]
        ids[flipped], values[flipped] = ids[flipped].flip(1), -values[flipped].flip(1)
        signed = directions[order].mul_(1 - 2 * flipped[:, None]).cpu().numpy()
        poles = _poles(stream, ids, values, singular_values, mean_row, work.advancer(pole_work))
    return Spectrum(
        singular_values=singular_values.cpu().numpy(),
        poles=poles,
        wps=projection.wps.cpu().numpy(),
        row_lengths=projection.row_lengths.cpu().numpy(),
        mean_row=mean_row.cpu().numpy(),
        chance_vcs=chance_vcs(projection.unit_sum, projection.row_lengths),
        load_right_vectors=lambda: signed,
    )


def poles_along(
    stream: RowStream,
    directions: torch.Tensor,
    mean_row: torch.Tensor,
    depth: int,
    progress: Progress = silent,
) -> Poles:
    """Both poles, `depth` tokens deep, of the head along any unit `directions` (n, d)."""
    work = _WorkCounter(
        "Reading poles", stream.rows.shape[0] + 2 * len(directions) * depth, progress
    )
    with full_precision():
        found = project(stream, directions.to(stream.device), depth, work.advancer(1))
        ids, values, lengths = found.pole_ids, found.pole_values, found.column_lengths
        return _poles(stream, ids, values, lengths, mean_row, work.advancer(depth))


def _poles(
    stream: RowStream,
    ids: torch.Tensor,
    values: torch.Tensor,
    column_lengths: torch.Tensor,
    mean_row: torch.Tensor,
    advance: Callable[[int], None],
) -> Poles:
    scores = values * inverse_or_zero(column_lengths)[:, None, None]
    vcs, centred_vcs = cluster_vcs(stream, ids, mean_row.to(values), advance)
    return Poles(*(t.cpu().numpy() for t in (ids.int(), scores.float(), vcs, centred_vcs)))


class _WorkCounter:
    """Reports steps of different sizes on one progress bar."""

    def __init__(self, stage: str, total: int, progress: Progress) -> None:
        self._stage, self._total, self._progress = stage, total, progress
        self._done = 0
        progress(stage, 0, total)

    def advancer(self, weight: int) -> Callable[[int], None]:
        """Return a callback that counts each of its steps as `weight` units of work."""

        def advance(steps: int) -> None:
            self._done += weight * steps
            self._progress(self._stage, min(self._done, self._total), self._total)

        return advance
