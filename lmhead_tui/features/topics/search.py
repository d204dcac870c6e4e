"""From a head's rows to its topics: whiten, find axes, read their members, and drop the noise."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

from lmhead_tui.compute.kernel import inner_products
from lmhead_tui.compute.precision import full_precision
from lmhead_tui.compute.stream import RowStream
from lmhead_tui.compute.threads import thread_map
from lmhead_tui.features.topics.axes import BLOCK_ROWS, find_axes, rows_visited
from lmhead_tui.features.topics.result import FEWEST_MEMBERS, LEADING, Members
from lmhead_tui.features.topics.whitening import Whitening
from lmhead_tui.progress import Progress, silent

_STAGE = "Finding topics"
_NOISE_PASSES = 1e-3  # At most this share of heads of noise are given a topic.
_TOPICS_AT_ONCE = 128


@dataclass(frozen=True, eq=False)
class Found:
    """Topics before they are put in order. The fields are those of `Topics`."""

    members: Members
    cut: float
    axes: NDArray[np.float32]
    centred_vcs: NDArray[np.float32]


def search_topics(
    stream: RowStream,
    whitening: Whitening,
    usable: NDArray[np.bool_],
    hits: list[int],
    seed: int = 0,
    progress: Progress = silent,
) -> Found:
    """The topics among the rows in the mask `usable`. Some axes start at the `hits`."""
    count, done = int(usable.sum()), 0
    total = 2 * len(usable) + rows_visited(count)
    cut = NormalDist().inv_cdf(1 - 1 / max(count, 100))
    if count < FEWEST_MEMBERS:
        none = np.empty(0, np.float32)
        nobody = Members(np.zeros(1, np.int64), none.astype(np.int32), none)
        return Found(nobody, cut, none.reshape(0, len(whitening.scales)), none)

    def advance(rows: int) -> None:
        nonlocal done
        done += rows
        progress(_STAGE, done, total)

    with full_precision():
        points = _whitened(stream, whitening, advance)
        points[torch.from_numpy(~usable).to(stream.device)] = 0
        ids = torch.from_numpy(np.flatnonzero(usable))
        axes = find_axes(points, ids, torch.tensor(hits, dtype=ids.dtype), seed, advance)
        members = _members(points, axes * math.sqrt(whitening.dimensions), cut, advance)

        large = np.flatnonzero(members.sizes >= FEWEST_MEMBERS)
        sums = _squared_sums(members.select(large), lambda ids: points[ids.to(points.device)])
        real = large[_beyond_chance(sums, members.sizes[large], count, whitening.dimensions)]
        mean_row = torch.tensor(whitening.mean_row, device=stream.device)
        members = members.select(real)
        sums = _squared_sums(members, lambda ids: stream.take(ids).sub_(mean_row))
    leading = np.minimum(members.sizes, LEADING)
    vcs = ((sums[:, -1] - leading) / (leading * (leading - 1))).astype(np.float32)
    kept = distinct_lists([members.ids_of(at, LEADING).tolist() for at in range(len(real))], vcs)
    return Found(members.select(kept), cut, axes.cpu().numpy()[real[kept]], vcs[kept])


def distinct_lists(lists: list[list[int]], merits: NDArray[np.float32]) -> NDArray[np.int64]:
    """The places of the lists that share under half their tokens with each better one kept."""
    holders: dict[int, list[int]] = defaultdict(list)
    kept = []
    for place in np.argsort(-merits, kind="stable").tolist():
        shared = Counter(other for token in lists[place] for other in holders[token])
        if all(2 * n < min(len(lists[place]), len(lists[other])) for other, n in shared.items()):
            kept.append(place)
            for token in lists[place]:
                holders[token].append(place)
    return np.array(kept, np.int64)


def _whitened(
    stream: RowStream, whitening: Whitening, advance: Callable[[int], None]
) -> torch.Tensor:
    """(V, w) unit rows, in float16 to halve what is held."""
    mean_row = torch.tensor(whitening.mean_row, device=stream.device)
    matrix = torch.tensor(whitening.matrix, device=stream.device)
    points = matrix.new_empty((stream.rows.shape[0], len(matrix)), dtype=torch.float16)

    def whiten(start: int, block: torch.Tensor) -> int:
        points[start : start + len(block)] = normalize(inner_products(block.sub_(mean_row), matrix))
        return len(block)

    for rows in stream.map(whiten):
        advance(rows)
    return points


def _members(
    points: torch.Tensor, scaled_axes: torch.Tensor, cut: float, advance: Callable[[int], None]
) -> Members:
    def over_cut(start: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        scores = inner_products(points[start : start + BLOCK_ROWS].float(), scaled_axes)
        rows, topics = (scores >= cut).nonzero(as_tuple=True)
        return topics, start + rows, scores[rows, topics]

    starts, parts = range(0, len(points), BLOCK_ROWS), []
    for start, part in zip(starts, thread_map(over_cut, starts), strict=True):
        parts.append([column.cpu().numpy().copy() for column in part])
        advance(min(BLOCK_ROWS, len(points) - start))
    topics, ids, scores = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((-scores, topics))
    offsets = np.r_[0, np.bincount(topics, minlength=len(scaled_axes)).cumsum()]
    return Members(offsets, ids[order].astype(np.int32), scores[order])


def _squared_sums(
    members: Members, rows_at: Callable[[torch.Tensor], torch.Tensor]
) -> NDArray[np.float32]:
    """(n, LEADING) the squared length of the sum of each topic's first 1, 2, ... unit rows."""
    places = members.offsets[:-1, None] + np.arange(LEADING)
    present = places < members.offsets[1:, None]
    ids = torch.from_numpy(members.ids[np.where(present, places, 0)]).long()
    sums = np.empty(ids.shape, np.float32)
    for start in range(0, len(ids), _TOPICS_AT_ONCE):
        batch = slice(start, start + _TOPICS_AT_ONCE)
        rows = normalize(rows_at(ids[batch].flatten()).float()).unflatten(0, (-1, LEADING))
        rows *= torch.from_numpy(present[batch, :, None]).to(rows)
        sums[batch] = rows.cumsum_(1).square_().sum(2).cpu().numpy()
    return sums


def _beyond_chance(
    squared_sums: NDArray[np.float32], sizes: NDArray[np.int64], rows: int, dimensions: float
) -> NDArray[np.bool_]:
    """Whether some k leading members lie closer together than any k rows of noise would.

    For k random rows, the share of their squared length that lies in their mean follows a beta
    distribution around 1/k. Chernoff's bound on its tail is set against the number of ways to
    choose k rows, since the search was free to choose them.
    """
    k = np.arange(FEWEST_MEMBERS, LEADING + 1)
    log_ways = np.log((rows - np.arange(LEADING)).clip(1) / np.arange(1, LEADING + 1)).cumsum()
    shares = (squared_sums[:, k - 1] / k**2).clip(1 / k, 1 - 1e-6)
    divergence = (k - 1) * np.log((1 - 1 / k) / (1 - shares)) - np.log(k * shares)
    surprise = (dimensions - 1) / 2 * divergence - log_ways[k - 1]
    return np.asarray(((k <= sizes[:, None]) & (surprise > -math.log(_NOISE_PASSES))).any(1))
