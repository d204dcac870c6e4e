"""A token's contribution to VCS. The paper asks for one, and does not define it."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

from lmhead_tui.compute.stream import RowStream
from lmhead_tui.progress import Progress
from lmhead_tui.spectrum.result import NEGATIVE, POSITIVE, Spectrum

_VECTORS, _K = 30, 20  # The paper's view.


def vcs_contributions(
    stream: RowStream, spectrum: Spectrum, centred: bool, progress: Progress
) -> NDArray[np.float32]:
    """(V,) each token's mean cosine to the other tokens of the cluster that it leans to most.

    That is the pole at which its entry of U is largest. A cluster's VCS is its own tokens' mean.
    """
    count = min(_VECTORS, spectrum.resolved)

    def on_device(array: NDArray[np.floating]) -> torch.Tensor:
        return torch.tensor(array, dtype=torch.float32, device=stream.device)

    to_u = on_device(spectrum.load_right_vectors()[:count].T / spectrum.singular_values[:count])
    centre = on_device(spectrum.mean_row * centred)
    clusters = torch.tensor(spectrum.poles.ids[:count, :, :_K], device=stream.device).long()
    members = stream.take(clusters.flatten()).view(*clusters.shape, -1)
    sums = normalize(members - centre, dim=-1).sum(2)

    def contributions(first: int, block: torch.Tensor) -> torch.Tensor:
        entries = block @ to_u
        vector = entries.abs().argmax(1)
        pole = torch.where(entries.gather(1, vector[:, None])[:, 0] >= 0, POSITIVE, NEGATIVE)
        ids = torch.arange(first, first + len(block), device=block.device)
        inside = (clusters[vector, pole] == ids[:, None]).any(1).float()
        cosines = (normalize(block - centre, dim=1) * sums[vector, pole]).sum(1)
        return ((cosines - inside) / (clusters.shape[2] - inside).clamp(min=1)).cpu()

    blocks = []
    for block in stream.map(contributions):
        blocks.append(block.clone())
        progress("Scoring tokens", len(blocks) * stream.block_rows, stream.rows.shape[0])
    return torch.cat(blocks).numpy()
