"""Measure how much of one head another holds, from an even sample of their shared rows."""

import torch

from lmhead_tui.checkpoint.rows import Rows
from lmhead_tui.compute.stream import RowStream
from lmhead_tui.features.compare.lineage import DERIVED_FROM, Likeness
from lmhead_tui.features.compare.rows import ChosenRows, side_by_side
from lmhead_tui.features.compare.side import Passes
from lmhead_tui.spectrum.gram import gram_and_mean
from lmhead_tui.spectrum.result import RESOLVED_CUT

_FEWEST_ROWS, _ROWS_PER_COLUMN = 4096, 4
_FEWEST_ROWS_PER_COLUMN = 2
"""With fewer rows a column than this, any matrix predicts any other."""


def likeness_of(a: Rows, b: Rows, passes: Passes) -> Likeness:
    """Compare two heads in which row i stands for the same token."""
    count, widest = a.shape[0], max(a.shape[1], b.shape[1])
    cosine = _median_cosine(a, b) if a.shape == b.shape else None
    if (cosine or 0) >= DERIVED_FROM or count < _FEWEST_ROWS_PER_COLUMN * widest:
        return Likeness(cosine, None, None)
    ids = _spread(count, max(_FEWEST_ROWS, _ROWS_PER_COLUMN * widest))

    def measure(stream: RowStream) -> tuple[float, float] | None:
        gram, mean = gram_and_mean(stream, passes.advancer("Tracing the lineage", len(ids)))
        return _linear_fit(gram.addr_(mean, mean, alpha=-len(ids)), a.shape[1], len(ids))

    fit = passes.over(side_by_side(ChosenRows(a, ids), ChosenRows(b, ids)), measure)
    return Likeness(cosine, *(fit or (None, None)))


def _spread(count: int, most: int) -> torch.Tensor:
    return torch.arange(min(count, most)) * count // min(count, most)


def _median_cosine(a: Rows, b: Rows) -> float:
    samples = (one.take(_spread(one.shape[0], _FEWEST_ROWS)).float() for one in (a, b))
    # The median row is a centre that a few extreme rows cannot move.
    in_a, in_b = (rows - rows.median(0).values for rows in samples)
    return float(torch.cosine_similarity(in_a, in_b, eps=1e-30).median().clamp(-1, 1))


def _linear_fit(scatter: torch.Tensor, width: int, count: int) -> tuple[float, float] | None:
    """Give `Likeness.predicted` and `.evenness`, from the upper triangle of centred [A B]ᵀ[A B]."""
    (values_a, vectors_a), (values_b, vectors_b) = (
        _principal_axes(scatter[part, part]) for part in (slice(width), slice(width, None))
    )
    fewer, more = sorted([len(values_a), len(values_b)])
    if not fewer:
        return None
    crossed = vectors_a.T @ scatter[:width, width:] @ vectors_b
    fitted = float((crossed / values_a[:, None] / values_b).square().sum()) / fewer
    by_chance = more / count
    evenness = max(_evenness(crossed, values_a), _evenness(crossed.T, values_b))
    return min(max((fitted - by_chance) / (1 - by_chance), 0), 1), evenness


def _principal_axes(upper: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Give the resolved singular values (r,), largest first, and their vectors (d, r)."""
    squares, vectors = torch.linalg.eigh(upper.T, UPLO="L")
    resolved = squares > RESOLVED_CUT**2 * squares[-1].clamp(min=0)
    return squares[resolved].sqrt().flip(0), vectors[:, resolved].flip(1)


def _evenness(crossed: torch.Tensor, values: torch.Tensor) -> float:
    """Tell how near the least-squares map is to a rotation, on the stronger half of the axes.

    Noise that was added to a copy does not bias that map, however much it lowers the fit.
    """
    half = slice(-(-len(values) // 2))
    mapping = crossed[half] / values[half, None].square()
    products = mapping @ mapping.T
    return float((products.trace().square() / len(products) / products.square().sum()).nan_to_num())
