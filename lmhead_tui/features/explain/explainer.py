"""Explain any token at any position of a prompt that the model has read."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from lmhead_tui.audit.geometry import rows_at
from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.explain.result import ExplainedToken, HeadStates, LogitRest
from lmhead_tui.features.explain.splits import ByTopic, ByVector, IsHidden


class Explainer:
    """Explains logits from a stored pass of the model, in milliseconds and without its layers."""

    def __init__(self, model: AuditState, states: HeadStates) -> None:
        self._model, self._states = model, states

    def likeliest(self, position: int, count: int) -> list[int]:
        """Return the ids of the `count` likeliest next tokens at a position of the prompt."""
        return np.argsort(-self._states.logits[position], kind="stable")[:count].tolist()

    def probabilities(self, position: int, temperature: float = 1.0) -> NDArray[np.float64]:
        """Return the (V,) next-token probabilities at a position of the prompt."""
        return softmax(self._states.logits[position].astype(np.float64) / temperature)

    def explain(
        self,
        position: int,
        token_id: int,
        splitter: ByTopic | ByVector,
        limit: int,
        is_hidden: IsHidden,
    ) -> ExplainedToken:
        """Split a token's logit, and list its `limit` largest parts, or all of them for 0."""
        model, states = self._model, self._states
        hidden, logits = states.hidden[position], states.logits[position]
        row, mean_row = rows_at(model, [token_id])[0].astype(np.float64), model.spectrum.mean_row
        split = splitter.split(row, hidden)
        listed = np.argsort(-np.abs(split.logits), kind="stable")[: limit or None]
        logit, listed_sum = float(logits[token_id]), float(split.logits[listed].sum())
        bias, mean_bias = states.bias[token_id], states.bias.mean()
        rest_parts = LogitRest(
            mean=float(mean_row @ hidden + mean_bias),
            unlisted=float(np.delete(split.logits, listed).sum()),
            unexplained=float((row - mean_row) @ hidden - split.logits.sum()),
            bias=float(bias - mean_bias),
            cap=float(logit - row @ hidden - bias),
        )
        return ExplainedToken(
            **vars(model.token(token_id, reveal=not is_hidden(token_id))),
            probability=float(self.probabilities(position)[token_id]),
            rank=int((logits > logit).sum()) + 1,
            logit=logit,
            rest=logit - listed_sum,
            parts=[split.describe(place, is_hidden) for place in listed.tolist()],
            rest_parts=rest_parts,
        )
