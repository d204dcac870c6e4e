"""The directions that an input embedding shares with its head.

To repeat a token, a model must get from its input row to its row of the head. The two matrices
have different bases, so they are compared along their canonical directions: the pairs on which
they correlate best. Exact ones would cost as much as the SVD. These take two passes over a sample.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from lmhead_tui.compute.kernel import inner_products
from lmhead_tui.compute.stream import RowStream
from lmhead_tui.compute.threads import thread_map
from lmhead_tui.progress import Progress
from lmhead_tui.spectrum.coherence import inverse_or_zero
from lmhead_tui.spectrum.result import RESOLVED_CUT, Spectrum

RUN_ROWS = 1024
_SHARED_DIRECTIONS, _SEARCHED_DIRECTIONS = 64, 256
# Narrow matrices afford many rows, and wide ones need them.
_SAMPLE_VALUES, _FEWEST_ROWS_PER_COLUMN = 50 << 20, 16
_SEARCH_STRIDE = 4
_SMALLEST_VARIANCE = 1e-6
"""The floor on a variance, as a share of the largest."""


@dataclass(frozen=True)
class RowPairs:
    """Reads tokens' rows from the embedding (e wide) and the head (d wide), less their means."""

    embedding: RowStream
    head: RowStream
    mean_input: torch.Tensor
    mean_output: torch.Tensor

    def inputs(self, ids: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Unit rows (n, e) and their lengths (n,). A row that is not finite has zero for both."""
        rows = self.embedding.take(ids).sub_(self.mean_input)
        lengths = rows.norm(dim=1).nan_to_num_(0, 0)
        rows[lengths == 0] = 0
        return rows.mul_(inverse_or_zero(lengths)[:, None]), lengths

    def outputs(self, ids: torch.Tensor) -> torch.Tensor:
        """Return the head's rows (n, d) at these ids, less the mean row."""
        return self.head.take(ids).sub_(self.mean_output)


@dataclass(frozen=True)
class SharedDirections:
    inputs: torch.Tensor
    """(k, e)"""
    outputs: torch.Tensor
    """(k, d). Row i goes with row i of `inputs`."""

    def agreement(self, pairs: RowPairs, ids: torch.Tensor) -> torch.Tensor:
        """Return (2, n) how well each input row predicts its output row.

        First comes the cosine of the real row with the prediction, then its slope on it: how much
        of the prediction it holds, on a scale that all tokens share.
        """
        units, lengths = pairs.inputs(ids)
        predicted = inner_products(units, self.inputs)
        real = inner_products(pairs.outputs(ids), self.outputs)
        size = predicted.norm(dim=1)
        along = (predicted * real).sum(1) / size
        return torch.stack([along / real.norm(dim=1), along / size / lengths]).nan_to_num_(0, 0, 0)


def shared_directions(pairs: RowPairs, spectrum: Spectrum, progress: Progress) -> SharedDirections:
    """Estimate the canonical directions of the embedding and the head from a sample of rows."""
    count, width = pairs.head.rows.shape
    runs = _sample_runs(count, max(_SAMPLE_VALUES // width, _FEWEST_ROWS_PER_COLUMN * width))
    search_runs = runs[::_SEARCH_STRIDE]
    steps = len(search_runs) + len(runs)

    def summed(
        over: Sequence[torch.Tensor],
        first_step: int,
        product: Callable[[torch.Tensor, torch.Tensor], torch.Tensor],
    ) -> torch.Tensor:
        def multiply(ids: torch.Tensor) -> torch.Tensor:
            return product(pairs.inputs(ids)[0], pairs.outputs(ids))

        total = torch.zeros(())
        for step, part in enumerate(thread_map(multiply, over), first_step):
            progress("Matching the embedding to the head", step, steps)
            total = total + part
        return total

    # The SVD whitens the head for free. Its d x d vectors stay off the device.
    vectors = torch.from_numpy(spectrum.load_right_vectors())
    values = torch.tensor(spectrum.singular_values, dtype=torch.float32)[:, None]
    values.clamp_(min=RESOLVED_CUT * float(values[0]))

    # First pass: the part of the embedding that goes with the head's leading vectors.
    leading = (vectors[:_SEARCHED_DIRECTIONS] / values[:_SEARCHED_DIRECTIONS]).to(pairs.head.device)
    related = summed(
        search_runs, 0, lambda inputs, outputs: _cross(inner_products(outputs, leading), inputs)
    )
    basis = torch.linalg.qr(related.T).Q.T.contiguous()

    # Second pass: that part against itself, and against the whole head.
    def products(inputs: torch.Tensor, outputs: torch.Tensor) -> torch.Tensor:
        part = inner_products(inputs, basis)
        return torch.cat([_cross(part, part), _cross(part, outputs)], 1)

    gram, cross = summed(runs, len(search_runs), products).cpu().split([len(basis), width], 1)
    variances, axes = torch.linalg.eigh(gram / sum(map(len, runs)))
    variances.clamp_(min=_SMALLEST_VARIANCE * float(variances[-1]))
    whitener = axes * inverse_or_zero(variances.sqrt())
    correlations = inner_products(vectors, whitener.T @ cross) / values
    best = torch.linalg.eigh(correlations.T @ correlations).eigenvectors[:, -_SHARED_DIRECTIONS:]
    outputs = (correlations @ best).T
    outputs *= inverse_or_zero(outputs.norm(dim=1, keepdim=True))
    return SharedDirections(
        inputs=(whitener @ best).T.to(basis) @ basis,
        outputs=(outputs / values.T @ vectors).to(basis),
    )


def _sample_runs(count: int, wanted: int) -> list[torch.Tensor]:
    """About `wanted` of `count` ids, spread evenly, in runs that are quick to read."""
    runs = torch.arange(count).split(RUN_ROWS)
    kept = min(len(runs), wanted // RUN_ROWS)
    return [runs[place * len(runs) // kept] for place in range(kept)]


def _cross(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """Return the product leftᵀ right, (a, b), of matrices (n, a) and (n, b)."""
    return inner_products(left.T, right.T)
