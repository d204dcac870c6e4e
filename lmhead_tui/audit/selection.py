"""Choose and order a model's tokens."""

from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.audit.filters import Filter
from lmhead_tui.audit.geometry import neighbours
from lmhead_tui.audit.state import AuditState
from lmhead_tui.audit.views import Neighbour, Token
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent
from lmhead_tui.vocabulary.search import search_pattern

TokenOrder = Literal["id", "wps", "glitch", "length"]
TOKEN_ORDERS: tuple[TokenOrder, ...] = get_args(TokenOrder)
Ids = NDArray[np.int64]
DEFAULT_LIMIT = 50


@dataclass(frozen=True)
class Query:
    order: TokenOrder | None = None
    """By default the glitch order, or with `near` the nearest first."""
    limit: int = DEFAULT_LIMIT
    """0 is all."""
    search: str | None = None
    near: int | None = None
    filter: Filter = field(default_factory=Filter)


def select_tokens(
    model: AuditState, query: Query, reveal: bool, progress: Progress = silent
) -> list[Token]:
    """With `near`, the limit takes the nearest, and an order then sorts those."""
    if query.limit < 0:
        raise LmheadError("The limit cannot be negative. Give 0 for all.")
    wanted = query.filter.mask(model)
    if query.search is not None:
        wanted &= search_pattern(model.vocabulary, query.search)
    ids = ordered(model, query.order or ("glitch" if model.has_weights else "id"))
    if query.near is None:
        return [model.token(key, reveal) for key in ids[wanted[ids]][: query.limit or None]]
    nearest, cosines = neighbours(model, query.near, progress)
    nearest = nearest[wanted[nearest]][: query.limit or None]
    return [
        Neighbour(**vars(model.token(key, reveal)), cosine=float(cosines[key]))
        for key in (ids[np.isin(ids, nearest)] if query.order else nearest)
    ]


def ordered(model: AuditState, order: TokenOrder) -> Ids:
    """Every id, most suspect or longest first. Ties go to the lower id."""
    match order:
        case "id":
            return np.arange(model.rows)
        case "wps":
            return np.argsort(model.spectrum.wps, kind="stable")
        case "glitch":
            return np.argsort(-model.analysis.glitches.scores, kind="stable")
        case "length":
            return np.argsort(-model.analysis.forms.lengths, kind="stable")
    raise LmheadError(f"Tokens sort by one of: {', '.join(TOKEN_ORDERS)}.")
