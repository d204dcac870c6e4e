"""The two ways to split a logit. A logit is linear in its row, so each splits the row."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.explain.result import LogitPart
from lmhead_tui.features.topics.naming import topic_name
from lmhead_tui.features.topics.result import Topics
from lmhead_tui.features.topics.splitting import Splitter
from lmhead_tui.spectrum.result import NEGATIVE, POSITIVE
from lmhead_tui.vocabulary.literal import BLUR, short_token

Floats = NDArray[np.float64]
IsHidden = Callable[[int], bool]
_NAMING_TOKENS, _LONGEST_TOKEN = 4, 16


class Split(NamedTuple):
    logits: Floats
    """(m,) each part's share of `hidden · (row - mean_row)`."""
    describe: Callable[[int, IsHidden], LogitPart]
    """The part at a place in `logits`. Naming takes time, so only listed parts are described."""


class ByTopic:
    """Splits a logit among the few topics that the token's row is made of."""

    def __init__(self, model: AuditState, topics: Topics) -> None:
        self._model, self._topics = model, topics
        self._splitter = Splitter(topics, model.spectrum)

    def split(self, row: Floats, hidden: Floats) -> Split:
        """Split the logit that this row gives for this hidden state."""
        found = self._splitter.split(row)
        logits = found.parts @ hidden

        def describe(place: int, is_hidden: IsHidden) -> LogitPart:
            index = int(found.topics[place])
            name = topic_name(self._model, self._topics, index, is_hidden)
            return LogitPart(index, name, float(logits[place]))

        return Split(logits, describe)


class ByVector:
    """Splits a logit among the vectors. Vector i gives (vᵢ · (row - mean_row)) (vᵢ · hidden)."""

    def __init__(self, model: AuditState) -> None:
        self._model, spectrum = model, model.spectrum
        self._vectors = spectrum.load_right_vectors()[: spectrum.resolved]

    def split(self, row: Floats, hidden: Floats) -> Split:
        """Split the logit that this row gives for this hidden state."""
        centred = row - self._model.spectrum.mean_row
        # In float32, like the vectors, or each product would copy them.
        along, pushes = (
            (self._vectors @ one.astype(np.float32)).astype(np.float64) for one in (centred, hidden)
        )
        logits = along * pushes

        def describe(index: int, is_hidden: IsHidden) -> LogitPart:
            side = POSITIVE if along[index] >= 0 else NEGATIVE
            ids = self._model.spectrum.poles.ids[index, side, :_NAMING_TOKENS].tolist()
            name = " ".join(BLUR if is_hidden(key) else self._spelled(key) for key in ids)
            logit = float(logits[index])
            return LogitPart(None, name, logit, index, "negative" if side else "positive")

        return Split(logits, describe)

    def _spelled(self, token_id: int) -> str:
        text = self._model.vocabulary.text_of(token_id)
        return short_token(text, _LONGEST_TOKEN) or "(no token)"
