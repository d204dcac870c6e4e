"""How well a token's input row agrees with its row of the head.

To repeat a token, a model must get from the one to the other. The two matrices have different
bases, so they are compared along their canonical directions: the pairs of directions on which
they correlate best. Exact ones would cost as much as the SVD. These take two passes over a sample.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch

from lmhead_tui.progress import Progress
from lmhead_tui.spectrum.coherence import inverse_or_zero
from lmhead_tui.spectrum.result import RESOLVED_CUT, Spectrum
from lmhead_tui.spectrum.stream import RowStream, in_lanes

_SHARED_DIRECTIONS, _SEARCHED_DIRECTIONS = 64, 256
_FEWEST_SAMPLE_ROWS, _FEWEST_ROWS_PER_COLUMN = 32_000, 20
_RUN_ROWS = 1024


@dataclass(frozen=True)
class SharedDirections:
    """k pairs of directions, for centred rows of the embedding (e wide) and of the head."""

    inputs: torch.Tensor
    """(e, k)"""
    outputs: torch.Tensor
    """(d, k)"""

    def agreement(self, input_rows: torch.Tensor, output_rows: torch.Tensor) -> torch.Tensor:
        """(2, n) for n pairs of centred rows. Each input row predicts an output row.

        First comes the cosine of the real row with the prediction, then its slope on it: how much
        of the prediction it holds, on a scale that all tokens share.
        """
        predicted, real = input_rows @ self.inputs, output_rows @ self.outputs
        lengths = predicted.norm(dim=1)
        along = (predicted * real).sum(1) / lengths
        return torch.stack([along / real.norm(dim=1), along / lengths]).nan_to_num_(0, 0, 0)


def shared_directions(
    head: RowStream,
    embedding: RowStream,
    mean_input: torch.Tensor,
    spectrum: Spectrum,
    progress: Progress,
) -> SharedDirections:
    count, width = head.rows.shape
    mean_output = torch.tensor(spectrum.mean_row).to(mean_input)
    stride = count // max(_FEWEST_SAMPLE_ROWS, _FEWEST_ROWS_PER_COLUMN * width)
    runs = torch.arange(count).split(_RUN_ROWS)[:: max(stride, 1)]

    def over_sample(
        step: int, product: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
    ) -> Iterator[torch.Tensor]:
        def of_run(ids: torch.Tensor) -> torch.Tensor:
            inputs = _unit(embedding.take(ids).sub_(mean_input))
            return product(inputs, head.take(ids).sub_(mean_output))

        for done, part in enumerate(in_lanes(of_run, runs), step * len(runs)):
            progress("Matching the embedding to the head", done, 2 * len(runs))
            yield part

    # The SVD whitens the head for free. Its d x d vectors stay off the device.
    vectors = torch.from_numpy(spectrum.load_right_vectors())
    values = torch.tensor(spectrum.singular_values, dtype=torch.float32)[:, None]
    values.clamp_(min=RESOLVED_CUT * float(values[0]))

    # First pass: the part of the embedding that goes with the head's leading vectors.
    leading = (vectors[:_SEARCHED_DIRECTIONS] / values[:_SEARCHED_DIRECTIONS]).T.to(head.device)
    related = _sum(over_sample(0, lambda inputs, outputs: inputs.T @ (outputs @ leading)))
    basis = torch.linalg.qr(related).Q

    # Second pass: that part against itself, and against the whole head.
    def products(inputs: torch.Tensor, outputs: torch.Tensor) -> torch.Tensor:
        part = inputs @ basis
        return torch.cat([part.T @ part, part.T @ outputs], 1)

    gram, cross = _sum(over_sample(1, products)).cpu().split([basis.shape[1], width], 1)
    variances, axes = torch.linalg.eigh(gram)
    whitener = axes * inverse_or_zero(variances.clamp(min=1e-6 * float(variances[-1])).sqrt())
    correlations = vectors @ cross.T @ whitener / values
    pairs = torch.linalg.eigh(correlations.T @ correlations).eigenvectors[:, -_SHARED_DIRECTIONS:]
    return SharedDirections(
        inputs=basis @ (whitener @ pairs).to(basis),
        outputs=(vectors.T @ (_unit((correlations @ pairs).T).T / values)).to(basis),
    )


def _sum(parts: Iterator[torch.Tensor]) -> torch.Tensor:
    return sum(parts, next(parts))


def _unit(rows: torch.Tensor) -> torch.Tensor:
    """Scales in place. A row that is zero or not finite becomes zero."""
    return rows.div_(rows.norm(dim=1, keepdim=True)).nan_to_num_(0, 0, 0)
