"""Find the topics' axes: soft spherical k-means on the whitened rows.

Independent component analysis keeps its axes at right angles, so it finds at most one topic a
dimension, and slowly. Here the axes compete for tokens instead. Each token votes for the few axes
nearest to it, and each axis moves to the weighted mean of its voters.
"""

import math
from collections.abc import Callable

import torch
from torch.nn.functional import embedding_bag, normalize

from lmhead_tui.compute.bf16 import has_bf16_units
from lmhead_tui.compute.kernel import inner_products
from lmhead_tui.compute.threads import thread_map

MOST_TOPICS = 2048
BLOCK_ROWS = 2048
_AXES_PER_ROOT_ROW = 5.0
_FEWEST_ROWS_PER_AXIS = 8
_SAMPLE_ROWS_PER_AXIS = 24
_SAMPLE_ROUNDS, _FULL_ROUNDS = 4, 2
_VOTES = 4
# A token's vote is shared among its axes in proportion to this power of their cosines.
_SHARPNESS = 4
# Nearly equal rows, such as untrained ones, would otherwise drag an axis onto themselves.
_HEAVIEST_COSINE = 0.5
SAME_AXIS_COSINE = 0.7


def axis_count(rows: int) -> int:
    wanted = int(_AXES_PER_ROOT_ROW * math.sqrt(rows))
    return max(min(wanted, rows // _FEWEST_ROWS_PER_AXIS, MOST_TOPICS), 1)


def rows_visited(rows: int) -> int:
    """How far `find_axes` advances its progress."""
    return _SAMPLE_ROUNDS * _sample_size(rows) + _FULL_ROUNDS * rows


def find_axes(
    points: torch.Tensor, usable: torch.Tensor, seed: int, advance: Callable[[int], None]
) -> torch.Tensor:
    """(n, w) unit axes for the unit rows `points` (V, w) at the ids `usable`."""
    # Drawn on the CPU, so that every device starts from the same rows.
    shuffled = usable[torch.randperm(len(usable), generator=torch.Generator().manual_seed(seed))]
    shuffled = shuffled.to(points.device)
    axes = points[shuffled[: axis_count(len(usable))]].float()
    size = _sample_size(len(usable))
    for number in range(_SAMPLE_ROUNDS):
        # Each round reads other rows, so that no axis settles on the accidents of one sample.
        sample = shuffled.roll(-len(axes) - number * size)[:size]
        axes, fits = _move_axes(axes, points, sample, advance)
        # An axis that repeats another starts again, from a row that no axis fits.
        repeats = repeated_axes(axes)
        axes[repeats] = points[sample[fits.argsort(stable=True)[: int(repeats.sum())]]].float()
    for _ in range(_FULL_ROUNDS):
        axes, _ = _move_axes(axes, points, usable.to(points.device), advance)
        axes = axes[~repeated_axes(axes)]
    return axes


def repeated_axes(axes: torch.Tensor) -> torch.Tensor:
    """A mask of the axes that nearly equal an earlier one."""
    return inner_products(axes, axes).tril_(-1).amax(1) > SAME_AXIS_COSINE


def _sample_size(rows: int) -> int:
    return min(rows, _SAMPLE_ROWS_PER_AXIS * axis_count(rows))


def _move_axes(
    axes: torch.Tensor, points: torch.Tensor, ids: torch.Tensor, advance: Callable[[int], None]
) -> tuple[torch.Tensor, torch.Tensor]:
    """One round over the rows at `ids`: the new axes, and each row's best cosine to the old."""
    short_axes = axes.bfloat16() if has_bf16_units(axes.device) else None

    def votes(block_ids: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        block = points[block_ids].float()
        if short_axes is None:
            all_cosines = inner_products(block, axes)
        else:
            all_cosines = block.bfloat16() @ short_axes.T
        cosines, nearest = all_cosines.topk(min(_VOTES, len(axes)))
        cosines = cosines.float().clamp_(min=1e-3)
        weights = normalize(cosines**_SHARPNESS, p=1) * cosines.clamp(max=_HEAVIEST_COSINE)
        # A sum over each axis's sorted voters. Unlike index_add, it is repeatable on a GPU.
        order = nearest.flatten().argsort(stable=True)
        counts = nearest.flatten().bincount(minlength=len(axes))
        sums = embedding_bag(
            order // nearest.shape[1],
            block,
            counts.cumsum(0) - counts,
            mode="sum",
            per_sample_weights=weights.flatten()[order],
        )
        return sums, cosines[:, 0]

    total, fits = 1e-6 * axes, []  # An axis with no voters stays where it is.
    for sums, block_fits in thread_map(votes, ids.split(BLOCK_ROWS)):
        total += sums
        fits.append(block_fits.clone())
        advance(len(block_fits))
    return normalize(total), torch.cat(fits)
