"""Choose and order a model's tokens."""

from dataclasses import dataclass
from typing import Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.audit.geometry import neighbours
from lmhead_tui.audit.model import Model
from lmhead_tui.audit.views import Neighbour, Token
from lmhead_tui.detect.lexicon.entries import CATEGORIES
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent
from lmhead_tui.review.decision import VERDICTS
from lmhead_tui.vocabulary.scripts import SCRIPTS
from lmhead_tui.vocabulary.search import search_pattern
from lmhead_tui.vocabulary.table import KINDS

TokenOrder = Literal["id", "wps", "glitch", "length"]
TOKEN_ORDERS: tuple[TokenOrder, ...] = get_args(TokenOrder)
Ids = NDArray[np.int64]
DEFAULT_LIMIT = 50


@dataclass(frozen=True)
class Filter:
    """Words that narrow a list. Those of one facet are alternatives; facets must all hold."""

    words: tuple[str, ...] = ()

    @classmethod
    def typed(cls, text: str, sensitive: bool = False) -> Self:
        """From words with spaces or commas between. A category is narrower than `sensitive`."""
        words = text.replace(",", " ").split()
        if sensitive and not {*CATEGORIES, "other"} & {word.casefold() for word in words}:
            words.append("sensitive")
        return cls(tuple(words))

    def mask(self, model: Model) -> NDArray[np.bool_]:
        facet_of = {
            word.casefold(): facet for facet, all_ in facets(model).items() for word in all_
        }
        chosen: dict[str, NDArray[np.bool_]] = {}
        for word in map(str.casefold, self.words):
            if word not in facet_of:
                choices = "; ".join(f"{name}: {', '.join(w)}" for name, w in facets(model).items())
                raise LmheadError(f"There is no filter {word!r}. The filters are, by {choices}.")
            facet = facet_of[word]
            chosen[facet] = chosen.get(facet, False) | word_mask(model, word)
        return np.all([np.ones(model.rows, bool), *chosen.values()], axis=0)


@dataclass(frozen=True)
class Query:
    order: TokenOrder | None = None
    """By default the glitch order, or with `near` the nearest first."""
    limit: int = DEFAULT_LIMIT
    """0 is all."""
    search: str | None = None
    near: int | None = None
    filter: Filter = Filter()


def select_tokens(
    model: Model, query: Query, reveal: bool, progress: Progress = silent
) -> list[Token]:
    """With `near`, the limit takes the nearest, and an order then sorts those."""
    if query.limit < 0:
        raise LmheadError("The limit cannot be negative. Give 0 for all.")
    wanted = query.filter.mask(model)
    if query.search is not None:
        wanted &= search_pattern(model.vocabulary, query.search)
    ids = ordered(model, query.order or "glitch")
    if query.near is None:
        return [model.token(key, reveal) for key in ids[wanted[ids]][: query.limit or None]]
    nearest, cosines = neighbours(model, query.near, progress)
    nearest = nearest[wanted[nearest]][: query.limit or None]
    return [
        Neighbour(**vars(model.token(key, reveal)), cosine=float(cosines[key]))
        for key in (ids[np.isin(ids, nearest)] if query.order else nearest)
    ]


def facets(model: Model) -> dict[str, tuple[str, ...]]:
    own = sorted(set(model.sensitivity.categories.values()) - set(CATEGORIES))
    return {
        "kind": KINDS,
        "glitch": ("likely", "candidate", "verified"),
        "category": ("sensitive", *CATEGORIES, *own),
        "review": (*VERDICTS, "undecided"),
        "script": SCRIPTS,
    }


def word_mask(model: Model, word: str) -> NDArray[np.bool_]:
    """The tokens that one word of `facets` names."""
    word = word.casefold()
    match word:
        case "likely":
            return model.likely
        case "candidate":
            return model.spectrum.wps.astype(np.float64) < model.wps.threshold
        case "verified":
            return model.verified
        case "sensitive":
            return model.sensitivity.mask
        case "undecided":
            return ~model.mask_of(model.decisions)
        case "flagged" | "dismissed":
            return model.mask_of(model.with_verdict(word))
    for codes, names in (
        (model.vocabulary.kind_codes, KINDS),
        (model.analysis.forms.script_codes, [script.casefold() for script in SCRIPTS]),
    ):
        if word in names:
            return np.equal(codes, names.index(word))
    categories = model.sensitivity.categories
    return model.mask_of([key for key, name in categories.items() if name.casefold() == word])


def ordered(model: Model, order: TokenOrder) -> Ids:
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
