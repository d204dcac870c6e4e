"""Find the topics' axes: soft spherical k-means on the whitened rows.

Independent component analysis keeps its axes at right angles, so it finds at most one topic a
dimension, and slowly. Here the axes compete for tokens instead. Each token votes for the few axes
nearest to it, and each axis moves to the weighted mean of its voters.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from torch.nn.functional import embedding_bag, normalize, pad

from lmhead_tui.compute.devices import has_bf16_units
from lmhead_tui.compute.kernel import inner_products
from lmhead_tui.compute.threads import thread_map

MOST_TOPICS = 2048
BLOCK_ROWS = 2048
_AXES_PER_ROOT_ROW = 9.0
_FEWEST_ROWS_PER_AXIS = 8
_SAMPLE_SHARE, _SAMPLE_ROWS_PER_AXIS = 0.25, 12
_SAMPLE_ROUNDS, _FULL_ROUNDS = 3, 2
_HITS_PER_AXIS = 15
_LANES = 64
_VOTES = 4
# A token's vote is shared among its axes in proportion to this power of their cosines.
_SHARPNESS = 4
# A vote weighs its cosine up to this, so that strays count for little and yet the spellings of one
# word cannot drag an axis onto themselves.
_HEAVIEST_COSINE = 0.25
_SAME_AXIS_COSINE = 0.9


def axis_count(rows: int) -> int:
    wanted = int(_AXES_PER_ROOT_ROW * math.sqrt(rows))
    return max(min(wanted, rows // _FEWEST_ROWS_PER_AXIS, MOST_TOPICS), 1)


def rows_visited(rows: int) -> int:
    """How far `find_axes` advances its progress."""
    return _SAMPLE_ROUNDS * _sample_size(rows) + _FULL_ROUNDS * rows


def find_axes(
    points: torch.Tensor,
    usable: torch.Tensor,
    hits: torch.Tensor,
    seed: int,
    advance: Callable[[int], None],
) -> torch.Tensor:
    """(n, w) unit axes for the unit rows `points` (V, w) at the ids `usable`.

    A head has more themes than axes, so small ones can be missed. Those of the lexicon's `hits`
    must not be, so a few axes start there. In the last rounds a hit counts like any other token.
    """
    # Drawn on the CPU, so that every device starts from the same rows.
    shuffled = usable[torch.randperm(len(usable), generator=torch.Generator().manual_seed(seed))]
    count, size = axis_count(len(usable)), _sample_size(len(usable))
    hits = shuffled[torch.isin(shuffled, hits)][:count].to(points.device)
    shuffled = shuffled.to(points.device)
    axes = torch.cat([_axes_among(points[hits].float()), points[shuffled[:count]].float()])[:count]
    for number in range(_SAMPLE_ROUNDS):
        # Each round reads other rows, so that no axis settles on the accidents of one sample.
        sample = shuffled.roll(-count - number * size)
        sample = torch.cat([hits, sample[~torch.isin(sample, hits)]])[:size]
        axes, fits = _move_axes(axes, points, sample, advance)
        # An axis that repeats another starts again, from a row that no axis fits.
        repeats = _repeated(axes)
        axes[repeats] = points[sample[fits.argsort(stable=True)[: int(repeats.sum())]]].float()
    for _ in range(_FULL_ROUNDS):
        axes, _ = _move_axes(axes, points, usable.to(points.device), advance)
        axes = axes[~_repeated(axes)]
    return axes


def _axes_among(hits: torch.Tensor) -> torch.Tensor:
    """An axis for each branch of Ward's tree over some unit rows."""
    if len(hits) < 2:
        return hits
    distances = np.sqrt((2 - 2 * inner_products(hits, hits).cpu().numpy()).clip(0))
    tree = linkage(squareform(distances, checks=False), "ward")
    branches = fcluster(tree, math.ceil(len(hits) / _HITS_PER_AXIS), "maxclust")
    return normalize(torch.from_numpy(np.unique(branches)[:, None] == branches).to(hits) @ hits)


def _repeated(axes: torch.Tensor) -> torch.Tensor:
    """A mask of the axes that nearly equal an earlier one."""
    return _rough_cosines(axes, axes).tril_(-1).amax(1) > _SAME_AXIS_COSINE


def _sample_size(rows: int) -> int:
    return min(rows, max(int(_SAMPLE_SHARE * rows), _SAMPLE_ROWS_PER_AXIS * axis_count(rows)))


def _move_axes(
    axes: torch.Tensor, points: torch.Tensor, ids: torch.Tensor, advance: Callable[[int], None]
) -> tuple[torch.Tensor, torch.Tensor]:
    """One round over the rows at `ids`: the new axes, and each row's best cosine to the old."""
    padded = pad(axes, (0, 0, 0, -len(axes) % _LANES))

    def votes(block_ids: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        block = points[block_ids].float()
        cosines, nearest = _largest(_rough_cosines(block, padded), _VOTES)
        cosines = cosines.float().clamp_(min=1e-3)
        weights = normalize(cosines**_SHARPNESS, p=1) * cosines.clamp(max=_HEAVIEST_COSINE)
        # A sum over each axis's sorted voters. Unlike index_add, it is repeatable on a GPU.
        order = nearest.flatten().argsort(stable=True)
        counts = nearest.flatten().bincount(minlength=len(padded))
        sums = embedding_bag(
            order // nearest.shape[1],
            block,
            counts.cumsum(0) - counts,
            mode="sum",
            per_sample_weights=weights.flatten()[order],
        )
        return sums[: len(axes)], cosines[:, 0]

    total, fits = 1e-6 * axes, []  # An axis with no voters stays where it is.
    for sums, block_fits in thread_map(votes, ids.split(BLOCK_ROWS)):
        total += sums
        fits.append(block_fits.clone())
        advance(len(block_fits))
    return normalize(total), torch.cat(fits)


def _largest(values: torch.Tensor, k: int) -> tuple[torch.Tensor, torch.Tensor]:
    """`values.topk(k)`, several times faster, for a width that is a multiple of `_LANES`.

    Folded into lanes, a row has its k largest values in the k lanes with the largest maxima.
    """
    folded = values.unflatten(1, (-1, _LANES))
    lanes = folded.amax(1).topk(k).indices
    largest, places = (
        folded.gather(2, lanes[:, None].expand(-1, folded.shape[1], k)).flatten(1).topk(k)
    )
    return largest, places // k * _LANES + lanes.gather(1, places % k)


def _rough_cosines(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    if has_bf16_units(left.device):
        return left.bfloat16() @ right.bfloat16().T
    return inner_products(left, right)
