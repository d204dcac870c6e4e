"""From a checkpoint and some texts to a cached run. Only a run that is not cached loads torch."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

from lmhead_tui.analysis.inventory import write_label
from lmhead_tui.analysis.origin import Origin
from lmhead_tui.analysis.result import Analysis
from lmhead_tui.cache.slots import cache_key, locked
from lmhead_tui.inference.logits.protocol import Cutoffs, Protocol
from lmhead_tui.inference.logits.store import Place, Run, stored_run
from lmhead_tui.inference.logits.texts import Text
from lmhead_tui.progress import Progress


@dataclass(frozen=True, eq=False)
class Experiment:
    """A model, and what it is to read. Its checkpoints read the same tokens."""

    origin: Origin
    analysis: Analysis
    texts: Sequence[Text]
    protocol: Protocol
    device: str

    @property
    def cutoffs(self) -> Cutoffs:
        return self.protocol.cutoffs(len(self.analysis.vocabulary))

    def key(self, weights: Origin) -> str:
        """A checkpoint's run outlives changes to the model's weights, as while it trains."""
        own = weights is self.origin
        tokens = self.origin.key if own else self.analysis.vocabulary.fingerprint
        texts = [(text.name, text.digest) for text in self.texts]
        return cache_key(tokens, texts, astuple(self.protocol))


def run_experiment(
    experiment: Experiment, weights: Origin, random_init: bool, progress: Progress
) -> Run:
    """Of the experiment's own model or of one of its checkpoints, from the cache if it is there."""
    weights.checkpoint()  # A head held in memory is refused here, and a bad K on the next line.
    cutoffs = experiment.cutoffs
    place = Place(weights.location.stamp, experiment.key(weights), random_init)
    if run := stored_run(place):
        return run
    with locked(place.summary.path, progress):
        if run := stored_run(place):
            return run
        progress("Loading torch", 0, 0)
        from lmhead_tui.inference.logits.reading import read_texts

        write_label(weights.location)
        try:
            contents = read_texts(experiment, weights, cutoffs, place, progress)
            return Run(place, place.summary.write(contents))
        except BaseException:
            place.remove_pages()
            raise
