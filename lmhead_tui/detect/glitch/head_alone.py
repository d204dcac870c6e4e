"""Further measures for a head that has no input embedding of its own, which is to say a tied one.

The cosine to the unused rows finds tokens that training never showed. It misses those that
training showed a few times, always in one setting, and which the model takes for that setting.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from lmhead_tui.compute.kernel import inner_products, transposed
from lmhead_tui.compute.stream import RowStream
from lmhead_tui.compute.threads import thread_map
from lmhead_tui.detect.glitch.scale import Values, deviations
from lmhead_tui.vocabulary.table import Vocabulary

_FEWEST_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COLUMN = 12_288, 8
_RIDGE = 0.01
"""Added to every variance, as a share of their mean, so that any sample can be inverted."""
_SHORTEST_PIECE, _LONGEST_START = 3, 5
"""In bytes, of a piece and of what a word has before it."""
_FEWEST_PIECES = 100
"""With fewer, nothing shows how like its word a piece usually is."""


@dataclass(frozen=True)
class Reference:
    """From a sample of the older tokens, so that added rows have no part in it."""

    centre: torch.Tensor
    """(d,), their mean row."""
    discriminant: torch.Tensor
    """(d,), the direction that best tells unused rows from theirs."""


def reference_of(head: RowStream, older: NDArray[np.bool_], unused: torch.Tensor) -> Reference:
    """Fisher's discriminant: the unused row's offset from the mean, over the covariance."""
    width = len(unused)
    ids = torch.from_numpy(np.flatnonzero(older))
    wanted = max(_FEWEST_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COLUMN * width)
    ids = ids[:: max(round(len(ids) / wanted), 1)]
    # Rows share a large mean, which would swamp the float32 products.
    shift = head.take(ids[:: max(len(ids) // 64, 1)]).mean(0)

    def moments(part: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        rows = head.take(part).sub_(shift)
        columns = transposed(rows)
        return rows.sum(0), inner_products(columns, columns)

    total, products = shift.new_zeros(width), shift.new_zeros(width, width)
    for part_total, part_products in thread_map(moments, ids.split(head.block_rows)):
        total += part_total
        products += part_products
    offset = total / len(ids)
    covariance = products.div_(len(ids)).addr_(offset, offset, alpha=-1)
    covariance /= covariance.diagonal().mean().clamp(min=torch.finfo(torch.float32).tiny)
    covariance.diagonal().add_(_RIDGE)
    factor = torch.linalg.cholesky_ex(covariance).L
    centre = shift + offset
    discriminant = torch.cholesky_solve((unused - centre)[:, None], factor)[:, 0]
    return Reference(centre, discriminant.nan_to_num_(0, 0, 0))


def likeness_to_word(
    head: RowStream, vocabulary: Vocabulary, centre: torch.Tensor, usual: NDArray[np.bool_]
) -> Values:
    """(V,) in deviations, and 0 or more: how like the word that ends with it a piece's row is.

    "waukee" is seldom seen but in " Milwaukee", so its row becomes that word's, and the model
    writes the word when asked for the piece.
    """
    likeness = np.zeros(len(vocabulary))
    words = _words_by_ending(vocabulary)
    pieces = np.array(list(words), np.intp)
    if usual[pieces].sum() < _FEWEST_PIECES:
        return likeness

    def cosines(pairs: torch.Tensor) -> torch.Tensor:
        piece, word = (head.take(ids).sub_(centre) for ids in pairs.T.contiguous())
        lengths = piece.norm(dim=1) * word.norm(dim=1)
        return (piece.mul_(word).sum(1) / lengths).nan_to_num_(0, 0, 0).cpu()

    parts = torch.tensor(sorted(words.items())).split(head.block_rows)
    values = np.concatenate([part.numpy().copy() for part in thread_map(cosines, parts)])
    pieces.sort()
    likeness[pieces] = deviations(values, usual[pieces]).clip(0)
    return likeness


def _words_by_ending(vocabulary: Vocabulary) -> dict[int, int]:
    """For each token that a longer one ends with, the first such, which is mostly the commonest."""
    tokens = vocabulary.tokens
    ids = {tokens[one]: one for one in np.flatnonzero(vocabulary.is_kind("text")).tolist()}
    words: dict[int, int] = {}
    for word, word_id in ids.items():
        # " cat" ends with "cat", but they are the same word.
        first = 2 if word.startswith(b" ") else 1
        for start in range(first, min(len(word) - _SHORTEST_PIECE, _LONGEST_START) + 1):
            if (piece_id := ids.get(word[start:])) is not None:
                words.setdefault(piece_id, word_id)
    return words
