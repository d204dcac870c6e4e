"""Which tokens are hidden: the lexicon's hits, with the user's own blurs applied over them."""

from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Self

import numpy as np
import regex
from numpy.typing import NDArray

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.cache.entry import Contents
from lmhead_tui.checkpoint.repair_record import former_tokens, read_record, retired_ids
from lmhead_tui.detect.lexicon.entries import CATEGORIES, Hit
from lmhead_tui.detect.lexicon.sources import Lexicon
from lmhead_tui.review.decision import Blur
from lmhead_tui.vocabulary.literal import BLUR
from lmhead_tui.vocabulary.table import Vocabulary

_VERSION = 3
_BY_USER = "blurred in review"
_SPACED = r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{Arabic}\p{Devanagari}]"


def lexicon_hits(origin: Origin, vocabulary: Vocabulary, lexicon: Lexicon) -> dict[int, Hit]:
    """Return the sensitive tokens. They are cached apart, so a changed lexicon needs no new SVD."""

    def scan() -> Contents:
        from lmhead_tui.detect.lexicon.scan import find_sensitive

        hits = find_sensitive(before_repair(origin, vocabulary), lexicon)
        return Contents({"hits": [[key, *astuple(hit)] for key, hit in hits.items()]}, {})

    stored = origin.derived("hits", _VERSION, lexicon.fingerprint, scan)
    return {token_id: Hit(*rest) for token_id, *rest in stored.facts["hits"]}


def before_repair(origin: Origin, vocabulary: Vocabulary) -> Vocabulary:
    """Give retired tokens their former texts, which the model can still spell in pieces."""
    if not retired_ids(vocabulary):
        return vocabulary
    former = former_tokens(read_record(origin.location), vocabulary)
    tokens = [former.get(key, token) for key, token in enumerate(vocabulary.tokens)]
    return Vocabulary.from_tokens(tokens, list(map(vocabulary.kind_of, range(len(tokens)))))


@dataclass(frozen=True, eq=False)
class Sensitivity:
    hits: dict[int, Hit]
    vocabulary: Vocabulary
    """The vocabulary as it was before any repair, so that a retired token's word stays hidden."""

    @classmethod
    def of(
        cls, listed: dict[int, Hit], blurs: dict[int, Blur], vocabulary: Vocabulary, origin: Origin
    ) -> Self:
        """Lay the review's blurs over the lexicon's hits."""
        hits = dict(listed)
        for token_id, blur in blurs.items():
            # A review follows the head, which may since have been given another tokenizer.
            if not vocabulary.holds(token_id, blur.token):
                continue
            if blur.category is None:
                hits.pop(token_id, None)
            elif token_id not in hits or hits[token_id].category != blur.category:
                hits[token_id] = Hit(blur.category, _BY_USER, "")
        return cls(hits, before_repair(origin, vocabulary))

    @cached_property
    def categories(self) -> dict[int, str]:
        """The category of each sensitive token, by id."""
        return {token_id: hit.category for token_id, hit in self.hits.items()}

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        """A (V,) mask of the sensitive tokens."""
        mask = np.zeros(len(self.vocabulary), bool)
        mask[list(self.hits)] = True
        return mask

    def conceal(self, prose: str, about: int | None = None) -> str:
        """Blur every hidden word in the text. The token `about` is blurred even inside a word."""
        if prose.casefold() in CATEGORIES:
            return prose
        folded = prose.casefold()
        patterns = [
            regex.escape(word)
            if word == self._words.get(about) or not regex.match(_SPACED, word)
            else rf"(?<!{_SPACED}){regex.escape(word)}(?!{_SPACED})"
            for word in sorted({w for w in self._words.values() if w in folded}, key=len)[::-1]
        ]
        return regex.sub(f"(?fi){'|'.join(patterns)}", BLUR, prose) if patterns else prose

    @cached_property
    def _words(self) -> dict[int | None, str]:
        """The word of each hidden token. A category's name is left out, as it is shown anyway."""
        words = {key: self.vocabulary.text_of(key).strip().casefold() for key in self.hits}
        return {key: word for key, word in words.items() if word and word not in CATEGORIES}
