"""Find rows that training never used, with no list for each family of models."""

import numpy as np
import torch
from numpy.typing import NDArray

from lmhead_tui.compute.stream import RowStream
from lmhead_tui.spectrum.coherence import running_vcs
from lmhead_tui.vocabulary.table import Vocabulary

_NEVER_IN_UTF8 = {bytes([byte]) for byte in (0xC0, 0xC1, *range(0xF5, 0x100))}
_MOST_KNOWN_ROWS, _GUESSED_ROWS = 256, 10
_KNOWN_VCS, _GUESSED_CENTRED_VCS = 0.25, 0.8


def never_in_utf8(vocabulary: Vocabulary) -> NDArray[np.bool_]:
    """A mask of the single bytes that no valid text holds."""
    mask = np.zeros(len(vocabulary), np.bool_)
    for token_id in np.flatnonzero(vocabulary.is_kind("byte")).tolist():
        mask[token_id] = vocabulary.bytes_of(token_id) in _NEVER_IN_UTF8
    return mask


def unused_direction(
    head: RowStream,
    vocabulary: Vocabulary,
    wps: NDArray[np.float32],
    mean_row: torch.Tensor,
    blank_radius: float,
) -> torch.Tensor | None:
    """The unit vector (d,) along which unused rows lie, or None if the head shows none.

    A token that is never the right answer gets the same push at every step as any other such
    token, so unused rows end up alike. Rows that are not alike were filled in after training.
    """

    def pushed(ids: NDArray[np.intp]) -> torch.Tensor:
        rows = head.take(torch.from_numpy(ids))
        return rows[rows.any(1) & ((rows - mean_row).norm(dim=1) >= blank_radius)]

    # Bytes come first: they were there from the first step, and padding is often added later.
    for known in (never_in_utf8(vocabulary), vocabulary.is_kind("padding")):
        if known.any() and _alike(
            rows := pushed(np.flatnonzero(known)[-_MOST_KNOWN_ROWS:]), _KNOWN_VCS
        ):
            return _direction(rows)
    # The commonest words have a low WPS too, and are fairly alike, so a guess must be tighter.
    rows = pushed(np.argsort(wps)[:_GUESSED_ROWS])
    return _direction(rows) if _alike(rows - mean_row, _GUESSED_CENTRED_VCS) else None


def _alike(rows: torch.Tensor, least_vcs: float) -> bool:
    return len(rows) > 1 and float(running_vcs((rows @ rows.T)[None])[0, -1]) >= least_vcs


def _direction(rows: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.normalize(rows.mean(0), dim=0, eps=torch.finfo(rows.dtype).tiny)
