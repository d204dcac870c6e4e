"""Measure which vectors and tokens a text puts to use."""

from functools import reduce

import numpy as np
import torch

from lmhead_tui.analysis.usage import Usage
from lmhead_tui.checkpoint.rows import Rows
from lmhead_tui.compute.devices import working_on
from lmhead_tui.compute.memory import free_bytes
from lmhead_tui.compute.stream import RowStream
from lmhead_tui.spectrum.result import Spectrum

_LOGITS_PER_PASS = 1 << 25  # Each pass reads the whole head, so batches are gathered first.


class UsageMeter:
    """Vector i carries (uᵢ·z)² of a context's centred logits z, and uᵢ·z = vᵢ·(Wᵀz) / sᵢ.

    It starts from the logits, not the hidden state, so a bias, a scale or a soft cap counts.
    """

    def __init__(self, rows: Rows, spectrum: Spectrum, device: torch.device) -> None:
        count, width = rows.shape
        keep = device.type == "cuda" and 8 * count * width < free_bytes(device) // 2
        self._stream = RowStream(rows, device, keep=keep)
        self._vectors = len(spectrum.singular_values)
        resolved = slice(spectrum.resolved)
        scaled = spectrum.load_right_vectors()[resolved] / spectrum.singular_values[resolved, None]
        self._scaled_vectors = torch.from_numpy(scaled).float().to(device)
        self._carried = np.zeros(spectrum.resolved)
        self._variance = 0.0
        self._waiting: list[torch.Tensor] = []
        self._peaks = torch.zeros(count, device=device)

    def add(self, logits: torch.Tensor) -> None:
        """Take in (n, V) logits. They are centred in place and kept, so do not use them again."""
        logits = logits.to(self._stream.device)
        self._peaks = self._peaks.maximum(logits.softmax(1).amax(0))
        centred = logits.sub_(logits.mean(1, keepdim=True))
        self._variance += float(torch.linalg.vector_norm(centred, dim=1).square().sum())
        self._waiting.append(centred)
        if sum(batch.numel() for batch in self._waiting) >= _LOGITS_PER_PASS:
            self._project_waiting()

    def _project_waiting(self) -> None:
        def part(start: int, block: torch.Tensor) -> torch.Tensor:
            tokens = slice(start, start + len(block))
            return torch.cat([batch[:, tokens] for batch in self._waiting]) @ block

        with working_on(self._stream.device):
            along = reduce(torch.add, self._stream.map(part)) @ self._scaled_vectors.T
            self._carried += along.square().sum(0).cpu().numpy()
        self._waiting.clear()

    def usage(self) -> Usage:
        """Return each vector's share of the variance, and each token's peak probability."""
        if self._waiting:
            self._project_waiting()
        shares = np.zeros(self._vectors, np.float32)
        shares[: len(self._carried)] = self._carried / (self._variance or 1)
        return Usage(shares, self._peaks.cpu().numpy())
