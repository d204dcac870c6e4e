"""A head's left vectors over the shared rows alone, where they are no longer orthonormal."""

from dataclasses import dataclass

import torch

from lmhead_tui.compute.stream import RowStream
from lmhead_tui.features.compare.join import ABSENT
from lmhead_tui.features.compare.rows import ChosenRows
from lmhead_tui.features.compare.side import Passes, Side
from lmhead_tui.spectrum.gram import gram_and_mean

# With less than this of its squared length on the shared rows, a vector's rest is rounding error.
_LEAST_SHARED = 1e-4


@dataclass(frozen=True, eq=False)
class LeftVectors:
    side: Side
    products: torch.Tensor
    """These are the (r, r) inner products of the vectors with each other."""

    @property
    def lengths(self) -> torch.Tensor:
        """Return each vector's (r,) length over the shared rows."""
        return self.products.diagonal().clamp(min=_LEAST_SHARED).sqrt()

    def inner_products(self, crossed: torch.Tensor) -> torch.Tensor:
        """Return the (n, r) products with n columns x, given `crossed` (n, d) with rows Wᵀx."""
        return (crossed.float() @ self.side.right_vectors.T).double() / self.side.singular_values

    def rebuilding(self, crossed: torch.Tensor) -> torch.Tensor:
        """Return the (n, d) unit directions along which this head best rebuilds those columns."""
        steadied = self.products.diagonal_scatter(self.products.diagonal() + _LEAST_SHARED)
        mixes = torch.linalg.solve(steadied, self.inner_products(crossed), left=False)
        weights = torch.nn.functional.normalize(mixes / self.side.singular_values, eps=1e-30)
        return weights.float() @ self.side.right_vectors


def left_vectors(side: Side, passes: Passes) -> LeftVectors:
    """Measure the left vectors over the shared rows, by reading those or the rest if fewer."""
    counted = side.spectrum.row_lengths > 0
    shared, left_out = (counted & ((side.shared.places == ABSENT) == out) for out in (False, True))
    fewer = shared if shared.sum() < left_out.sum() else left_out
    products = _products_over(torch.from_numpy(fewer.nonzero()[0]), side, passes)
    if fewer is left_out:
        products.neg_().diagonal().add_(1)
    return LeftVectors(side, products)


def _products_over(ids: torch.Tensor, side: Side, passes: Passes) -> torch.Tensor:
    count = len(side.singular_values)
    if not len(ids):
        return torch.zeros(count, count, dtype=torch.float64)

    def products(stream: RowStream) -> torch.Tensor:
        gram, _ = gram_and_mean(stream, passes.advancer("Setting aside unshared tokens", len(ids)))
        gram += gram.triu_().triu(1).T
        whitening = (side.right_vectors / side.singular_values[:, None]).to(gram)
        return (whitening @ gram @ whitening.T).cpu()

    return passes.over(ChosenRows(side.head, ids), products)
