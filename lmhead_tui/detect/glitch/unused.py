"""Find rows that training never used, with no list for each family of models.

A token that is never the right answer gets the same push at every step as any other such token,
so unused rows end up alike. Rows that were added after training never got that push, and must not
be taken for them: they come last, and are random, zero, the mean row or copies.
"""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

from lmhead_tui.compute.stream import RowStream
from lmhead_tui.vocabulary.table import Vocabulary

_NEVER_IN_UTF8 = {bytes([byte]) for byte in (0xC0, 0xC1, *range(0xF5, 0x100))}
_OLDER_SHARE = 0.9
_MOST_ROWS = 256
"""The most rows that are read for any one kind of unused row."""
_KNOWN_COSINE = 0.25
# Numbers and the commonest words have a low WPS too, and centred cosines of up to 0.85.
_GUESSED_COSINE, _GUESSED_CENTRED_COSINE = 0.5, 0.9
_FEWEST_GUESSED, _MOST_GUESSED = 4, 10
_TINY = torch.finfo(torch.float32).tiny


def never_in_utf8(vocabulary: Vocabulary) -> NDArray[np.bool_]:
    """A mask of the single bytes that no valid text holds."""
    mask = np.zeros(len(vocabulary), np.bool_)
    for token_id in np.flatnonzero(vocabulary.is_kind("byte")).tolist():
        mask[token_id] = vocabulary.bytes_of(token_id) in _NEVER_IN_UTF8
    return mask


def older_tokens(vocabulary: Vocabulary, share: float = _OLDER_SHARE) -> NDArray[np.bool_]:
    """A mask of the first `share` of the tokens. Whatever a fine-tune adds comes after them."""
    tokens = ~vocabulary.is_kind("padding")
    return tokens & (tokens.cumsum() <= np.ceil(share * tokens.sum()))


def unused_row(
    head: RowStream,
    vocabulary: Vocabulary,
    silenced: NDArray[np.bool_],
    wps: NDArray[np.float32],
    mean_row: torch.Tensor,
    blank_radius: float,
) -> torch.Tensor | None:
    """The mean (d,) of some rows that training never used, or None if the head shows none."""

    def rows_at(ids: NDArray[np.intp]) -> torch.Tensor:
        if not len(ids):
            return mean_row[None][:0]
        rows = head.take(torch.from_numpy(ids[:_MOST_ROWS]))
        return rows[rows.any(1) & ((rows - mean_row).norm(dim=1) >= blank_radius)]

    def guessed(among: NDArray[np.bool_]) -> torch.Tensor:
        ids = np.flatnonzero(among & ~silenced)
        ids = ids[np.argsort(wps[ids], kind="stable")]
        return _first_tight_group(rows_at(ids), mean_row)

    def tries() -> Iterator[torch.Tensor]:
        yield _if_alike(rows_at(np.flatnonzero(never_in_utf8(vocabulary) & ~silenced)))
        yield guessed(older_tokens(vocabulary))
        yield guessed(older_tokens(vocabulary, share=0.5))  # A new language can double the rows.
        # Padding comes last, since it is often added after training too.
        padding = np.flatnonzero(vocabulary.is_kind("padding") & ~silenced)
        yield _pushed_padding(rows_at(padding), mean_row)

    return next((rows.mean(0) for rows in tries() if len(rows)), None)


def _if_alike(rows: torch.Tensor) -> torch.Tensor:
    """Return `rows` if they point much the same way, and otherwise no rows."""
    pairs = len(rows) * (len(rows) - 1)
    alike = pairs and float(_cosines(rows).sum() - len(rows)) / pairs >= _KNOWN_COSINE
    return rows if alike else rows[:0]


def _first_tight_group(rows: torch.Tensor, mean_row: torch.Tensor) -> torch.Tensor:
    """The first row that several others nearly equal, with them. Empty if there is no such row.

    Small random rows are alike once centred, and rows near the mean are alike until centred, so
    both cosines must be high.
    """
    close = _cosines(rows) >= _GUESSED_COSINE
    close &= _cosines(rows - mean_row) >= _GUESSED_CENTRED_COSINE
    centres = (close.sum(1) >= _FEWEST_GUESSED).nonzero()
    return rows[close[int(centres[0])]][:_MOST_GUESSED] if len(centres) else rows[:0]


def _pushed_padding(rows: torch.Tensor, mean_row: torch.Tensor) -> torch.Tensor:
    """The padding rows that went through training. Empty if they were filled in after it."""
    rows = rows.unique(dim=0) if len(rows) else rows  # Exact copies were never pushed apart.
    if len(group := _first_tight_group(rows, mean_row)):
        return group
    return _if_alike(rows) if len(_if_alike(rows - mean_row)) else rows[:0]


def _cosines(rows: torch.Tensor) -> torch.Tensor:
    units = normalize(rows, dim=1, eps=_TINY)
    return units @ units.T
