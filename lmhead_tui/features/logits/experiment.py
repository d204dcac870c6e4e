"""What one run over text is made of."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.analysis.result import Analysis
from lmhead_tui.cache.slots import cache_key
from lmhead_tui.features.logits.sampling_plan import Cutoffs, SamplingPlan
from lmhead_tui.reading.texts import Text


@dataclass(frozen=True, eq=False)
class Experiment:
    """A model, and what it is to read. Its checkpoints read the same tokens."""

    origin: Origin
    analysis: Analysis
    texts: Sequence[Text]
    protocol: SamplingPlan
    device: str

    @property
    def cutoffs(self) -> Cutoffs:
        """Return the values of K at which this model's logits are fitted."""
        return self.protocol.cutoffs(len(self.analysis.vocabulary))

    def key(self, weights: Origin, device_type: str) -> str:
        """The cache key. An earlier checkpoint's stays the same while the model trains on.

        `device_type` stands for the dtype: float32 on a CPU, and the saved one on a card.
        """
        own = weights is self.origin
        tokens = self.origin.key if own else self.analysis.vocabulary.fingerprint
        texts = [(text.name, text.digest) for text in self.texts]
        return cache_key(tokens, texts, astuple(self.protocol), device_type)
