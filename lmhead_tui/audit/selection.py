"""Choose and order a model's tokens."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.audit.model import Model
from lmhead_tui.detect.lexicon.entries import CATEGORIES
from lmhead_tui.errors import LmheadError
from lmhead_tui.review.decision import VERDICTS
from lmhead_tui.vocabulary.scripts import SCRIPTS
from lmhead_tui.vocabulary.table import KINDS

TokenOrder = Literal["id", "wps", "glitch", "length"]
TOKEN_ORDERS: tuple[TokenOrder, ...] = get_args(TokenOrder)
Ids = NDArray[np.int64]


@dataclass(frozen=True)
class Filter:
    """Words that narrow a list. Those of one facet are alternatives; facets must all hold."""

    words: tuple[str, ...] = ()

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
            return ~model.mask_of(model.review.decisions)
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
