"""Words that narrow a list of tokens, as in "gambling han undecided"."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.analysis.result import Analysis
from lmhead_tui.audit.sensitivity import Sensitivity
from lmhead_tui.detect.lexicon.entries import TIERS
from lmhead_tui.errors import LmheadError
from lmhead_tui.review.decision import BLUR_CATEGORIES, VERDICTS, Decision
from lmhead_tui.vocabulary.scripts import SCRIPTS
from lmhead_tui.vocabulary.table import KINDS

Mask = NDArray[np.bool_]
Facet = Mapping[str, Callable[[], Mask]]
"""Words that are alternatives to each other, each with the tokens that it names."""
FindingWords = Mapping[str, Callable[[Any], Collection[int]]]
"""From the table of finding kinds: a word, and the ids that it names in a `AuditState`."""


class Filterable(Protocol):
    """What a filter reads of a `AuditState`, which itself uses filters for standing decisions."""

    analysis: Analysis

    @property
    def sensitivity(self) -> Sensitivity:
        """The sensitive tokens."""

    @property
    def likely(self) -> Mask:
        """A mask of the likely glitch tokens."""

    @property
    def candidates(self) -> Mask:
        """A mask of the tokens under the WPS threshold."""

    @property
    def verified(self) -> Mask:
        """A mask of the verified glitches."""

    @property
    def proven_fine(self) -> Mask:
        """A mask of the tokens that were verified fine."""

    @property
    def decisions(self) -> Mapping[int, Decision]:
        """The decision on each token that has one."""

    def mask_of(self, ids: Collection[int]) -> Mask:
        """Return a (V,) mask that is true at these ids."""


@dataclass(frozen=True)
class Filter:
    """Filter words. A token must match one word of each sort given, such as script and category."""

    words: tuple[str, ...] = ()
    findings: FindingWords = field(default_factory=dict, compare=False)

    @classmethod
    def typed(
        cls, text: str, sensitive: bool = False, findings: FindingWords | None = None
    ) -> Self:
        """Read words with spaces or commas between. `sensitive` keeps only sensitive tokens."""
        words = text.replace(",", " ").casefold().split()
        if sensitive and not {*BLUR_CATEGORIES} & {*words}:
            words.append("sensitive")
        return cls(tuple(words), findings or {})

    def mask(self, model: Filterable) -> Mask:
        """Mark the tokens that pass the filter."""
        found = {
            word: partial(lambda ids: model.mask_of(ids(model)), ids)
            for word, ids in self.findings.items()
        }
        return self._within(model, _token_facets(model) | _review_facet(model) | {"finding": found})

    def token_mask(self, model: Filterable) -> Mask:
        """Mark the tokens for a standing decision, which cannot depend on the review's state."""
        return self._within(model, _token_facets(model))

    def names_findings(self, model: Filterable) -> bool:
        """Tell whether it has a word, such as `finding`, that a standing decision cannot take."""
        known = {word for facet in _token_facets(model).values() for word in facet}
        return any(word in self.findings and word not in known for word in self.words)

    def _within(self, model: Filterable, facets: Mapping[str, Facet]) -> Mask:
        chosen: dict[str, Mask] = {}
        for word in map(str.casefold, self.words):
            name = next((name for name, facet in facets.items() if word in facet), None)
            if name is None:
                choices = "; ".join(f"{key}: {', '.join(f)}" for key, f in facets.items() if f)
                raise LmheadError(f"There is no filter {word!r}. Choose from {choices}.")
            chosen[name] = chosen.get(name, False) | facets[name][word]()
        return np.all([~model.mask_of([]), *chosen.values()], axis=0)


def word_mask(model: Filterable, word: str) -> Mask:
    """Mark the tokens that one filter word names."""
    return Filter((word,)).mask(model)


def _token_facets(model: Filterable) -> dict[str, Facet]:
    def coded(codes: NDArray[np.uint8], names: Collection[str]) -> Facet:
        return {name.casefold(): partial(np.equal, codes, at) for at, name in enumerate(names)}

    def hits(attribute: str, word: str) -> Mask:
        listed = model.sensitivity.hits.items()
        return model.mask_of(
            [key for key, hit in listed if getattr(hit, attribute).casefold() == word]
        )

    own = sorted({name.casefold() for name in model.sensitivity.categories.values()})
    return {
        "kind": coded(model.analysis.vocabulary.kind_codes, KINDS),
        "glitch": {
            "likely": lambda: model.likely,
            "candidate": lambda: model.candidates,
            "verified": lambda: model.verified,
            "fine": lambda: model.proven_fine,
        },
        "category": {"sensitive": lambda: model.sensitivity.mask}
        | {name: partial(hits, "category", name) for name in (*BLUR_CATEGORIES, *own)},
        "tier": {tier: partial(hits, "tier", tier) for tier in TIERS},
        "script": coded(model.analysis.forms.script_codes, SCRIPTS),
    }


def _review_facet(model: Filterable) -> dict[str, Facet]:
    def decided(verdict: str) -> Mask:
        return model.mask_of(
            [key for key, one in model.decisions.items() if one.verdict == verdict]
        )

    words = {str(verdict): partial(decided, verdict) for verdict in VERDICTS}
    return {"review": {**words, "undecided": lambda: ~model.mask_of(model.decisions)}}
