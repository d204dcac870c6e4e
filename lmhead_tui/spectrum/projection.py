"""The second pass: every row on every right vector, which is S·U without ever holding U."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from lmhead_tui.compute.kernel import inner_products, packed
from lmhead_tui.compute.stream import RowStream
from lmhead_tui.spectrum.coherence import inverse_or_zero
from lmhead_tui.spectrum.top_k import Candidates, RunningTopK


@dataclass(frozen=True)
class Projection:
    """Summaries of P = W·Vᵀ for V rows and n directions."""

    column_lengths: torch.Tensor
    """(n,), which are the singular values when the directions are the right vectors."""
    pole_ids: torch.Tensor
    """(n, 2, k)"""
    pole_values: torch.Tensor
    """(n, 2, k) entries of P."""
    wps: torch.Tensor
    """(V,) row sums of |P|."""
    row_lengths: torch.Tensor
    """(V,)"""
    unit_sum: torch.Tensor
    """(d,) the sum of W's unit rows."""


def project(
    stream: RowStream, directions: torch.Tensor, depth: int, advance: Callable[[int], None]
) -> Projection:
    """Project the head on `directions` (n, d), keeping `depth` tokens of each pole."""
    count, width = stream.rows.shape
    vectors = len(directions)
    top_k = RunningTopK(vectors, min(depth, count), stream.device)
    squares = directions.new_zeros(vectors, dtype=torch.float64)
    unit_sum = directions.new_zeros(width, dtype=torch.float64)
    wps, row_lengths = directions.new_empty(2, count)
    operand = packed(directions)

    def summarise(
        start: int, block: torch.Tensor
    ) -> tuple[int, Candidates, torch.Tensor, torch.Tensor]:
        tokens = slice(start, start + len(block))
        row_lengths[tokens] = torch.linalg.vector_norm(block, dim=1)
        block_unit_sum = inverse_or_zero(row_lengths[tokens]) @ block
        scores = inner_products(block, operand)
        candidates = top_k.candidates(start, scores)
        wps[tokens] = scores.abs_().sum(1)
        return len(block), candidates, scores.square_().sum(0), block_unit_sum

    for done, candidates, block_squares, block_unit_sum in stream.map(summarise):
        top_k.add(candidates)
        squares += block_squares
        unit_sum += block_unit_sum
        advance(done)
    return Projection(squares.sqrt(), *top_k.result(), wps, row_lengths, unit_sum)
