"""The pass over both heads at once: each one's left vectors against the other's rows."""

from dataclasses import dataclass

import torch

from lmhead_tui.compute.kernel import inner_products, transposed
from lmhead_tui.compute.stream import RowStream
from lmhead_tui.features.compare.rows import side_by_side
from lmhead_tui.features.compare.side import Passes, Side


@dataclass(frozen=True)
class CrossProducts:
    of_a: list[int]
    of_b: list[int]
    a_in_b: torch.Tensor
    """(n, B's d): row i is Bᵀ·A·vᵢ, for the right vector `of_a[i]`."""
    b_in_a: torch.Tensor
    distances: torch.Tensor | None
    """(m,) ‖b - a‖, if the widths are equal."""


def cross(a: Side, of_a: list[int], b: Side, of_b: list[int], passes: Passes) -> CrossProducts:
    """Multiply the left vectors `of_a` and `of_b` with the other head, over the shared rows."""
    count, width_a, width_b = a.rows.shape[0], a.rows.shape[1], b.rows.shape[1]

    def measure(stream: RowStream) -> CrossProducts:
        advance = passes.advancer("Matching vectors", count)
        right_a = a.right_vectors[of_a].to(stream.device)
        right_b = b.right_vectors[of_b].to(stream.device)
        distances = right_a.new_empty(count) if width_a == width_b else None

        def products(start: int, block: torch.Tensor) -> tuple[int, torch.Tensor, torch.Tensor]:
            rows_a, rows_b = block[:, :width_a].contiguous(), block[:, width_a:].contiguous()
            if distances is not None:
                distances[start : start + len(block)] = (rows_b - rows_a).norm(dim=1)
            return len(block), _carry(rows_a, right_a, rows_b), _carry(rows_b, right_b, rows_a)

        a_in_b = right_a.new_zeros(len(of_a), width_b, dtype=torch.float64)
        b_in_a = right_b.new_zeros(len(of_b), width_a, dtype=torch.float64)
        for done, forth, back in stream.map(products):
            a_in_b += forth
            b_in_a += back
            advance(done)
        moved = None if distances is None else distances.cpu()
        return CrossProducts(of_a, of_b, a_in_b.cpu(), b_in_a.cpu(), moved)

    return passes.over(side_by_side(a.rows, b.rows), measure)


def _carry(rows: torch.Tensor, directions: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    if not len(directions):
        return other.new_zeros(0, other.shape[1])
    return inner_products(inner_products(directions, rows), transposed(other))
