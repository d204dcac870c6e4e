"""What a model's logits look like on text, and which of its vectors and tokens the text uses."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from lmhead_tui.analysis.usage import latest_run_key, store_usage
from lmhead_tui.audit.state import AuditState
from lmhead_tui.audit.views import Token
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.logits.conclusion import conclusion
from lmhead_tui.features.logits.contexts import Contexts
from lmhead_tui.features.logits.experiment import Experiment
from lmhead_tui.features.logits.result import Geometry, LogitBaseline, TrainingCheckpoint
from lmhead_tui.features.logits.run import run_experiment
from lmhead_tui.features.logits.sampling_plan import SamplingPlan
from lmhead_tui.features.logits.store import Run, RunAddress, stored_run
from lmhead_tui.features.logits.training import find_checkpoints, follow_training, stored_stages
from lmhead_tui.progress import Progress, silent
from lmhead_tui.reading.texts import Text


@dataclass(frozen=True)
class LogitSummary(Geometry):
    """The result of a run over text. Each field is a key of the command line's JSON."""

    model: str
    conclusion: str
    training: list[TrainingCheckpoint]
    variance_shares: list[float]
    """Each is one vector's share of the logits' variance. Random weights give none."""
    flagged: list[Token]
    """Highest `peak_probability` first."""


class Study:
    """A finished run over text."""

    def __init__(self, model: AuditState, run: Run, training: list[TrainingCheckpoint]) -> None:
        self.model, self.geometry, self.training = model, run.geometry, training
        self.contexts = Contexts(model, run.geometry.contexts, run.cutoffs, run.names, run.locate)
        self.usage = run.usage
        self.baselines = list(run.geometry.baselines)
        """The baselines, and the run on this text with the other weights, if that is cached."""
        if twin := stored_run(replace(run.address, random_init=not run.address.random_init)):
            other = twin.geometry
            self.baselines.append(
                LogitBaseline(weights_label(other), other.fits, other.spectrum.collapse)
            )

    def summary(self, reveal: bool = False) -> LogitSummary:
        """Return the study's figures, with the peak probability of each flagged token."""
        shares, flagged = [], []
        if self.usage:
            shares, peaks = self.usage.variance_shares.tolist(), self.usage.peak_probabilities
            flagged = [
                replace(self.model.token(token_id, reveal), peak_probability=float(peaks[token_id]))
                for token_id in sorted(self.model.with_verdict("flagged"), key=lambda i: -peaks[i])
            ]
        return LogitSummary(
            **vars(self.geometry),
            model=self.model.name,
            conclusion=conclusion(self.geometry),
            training=self.training,
            variance_shares=shares,
            flagged=flagged,
        )


def weights_label(geometry: Geometry) -> str:
    return "untrained" if geometry.random_init else "model"


def study_logits(
    model: AuditState,
    texts: Sequence[Text],
    protocol: SamplingPlan,
    *,
    random_init: bool = False,
    checkpoints: Sequence[str | os.PathLike[str]] = (),
    revisions: Sequence[str] = (),
    progress: Progress = silent,
) -> Study:
    """Run the model over texts, unless that is cached. Its own weights set `model.usage`."""
    if random_init and (checkpoints or revisions):
        raise LmheadError("Random weights have no checkpoints. Leave out --random-init.")
    progress("Finding the checkpoints", 0, 0)
    found = find_checkpoints(model.origin.checkpoint(), checkpoints, revisions)
    experiment = Experiment(model.origin, model.analysis, texts, protocol, model.device)
    run = run_experiment(experiment, model.origin, random_init, progress)
    if run.usage:
        store_usage(model.origin, run.usage, run.address.key)
        model.stored.usage = run.usage
    return Study(model, run, follow_training(experiment, run, found, progress))


def latest_study(model: AuditState) -> Study | None:
    """The last run on the model's own weights, with the checkpoints last put beside it."""
    key = latest_run_key(model.origin)
    run = stored_run(RunAddress(model.origin.location.stamp, key)) if key else None
    return Study(model, run, stored_stages(run.address)) if run else None
