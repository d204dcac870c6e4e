"""Try a ban list on the model, and leave out the glitches that the model turns out to use."""

from collections.abc import Collection, Sequence
from dataclasses import asdict

from lmhead_tui.audit.state import AuditState
from lmhead_tui.cache.entry import Contents
from lmhead_tui.features.trial.flags import advised_flags
from lmhead_tui.features.trial.measured import remember_flagged_words
from lmhead_tui.features.trial.result import BanTrial
from lmhead_tui.inference.policy import RunPolicy
from lmhead_tui.progress import Progress, silent

_VERSION = 1


def try_bans(
    model: AuditState,
    banned: Collection[int],
    own: Sequence[int] = (),
    reveal: bool = False,
    run: bool | None = True,
    progress: Progress = silent,
) -> BanTrial:
    """Run a causal model without the list and with it. `own` are the ids that it bans by itself.

    The result is cached, so the same list is written in another format without another trial.
    It raises if the model cannot be run, or if `run` says that it is not to be.
    """
    advised = advised_flags(model, set(banned).intersection(model.with_verdict("flagged")))

    def compute() -> Contents:
        RunPolicy(run).check(model.origin, model.device, progress)
        from lmhead_tui.features.trial.banning import run_with_bans

        trial = run_with_bans(model, advised, set(banned) - advised, own, reveal, progress)
        return Contents(asdict(trial), {})

    if run is False:  # A waiver holds even if there is a result from an earlier run.
        RunPolicy(run).check(model.origin, model.device)
    hidden = None if reveal else sorted(model.sensitivity.hits)
    files = model.origin.stamps, model.origin.identities()
    settings = files, sorted(banned), sorted(advised), list(own), hidden
    trial = BanTrial.from_cache(
        model.origin.derived("ban-trial", _VERSION, settings, compute).facts
    )
    if trial.flagged_words:
        remember_flagged_words(model, "ban", trial.flagged_words)
    return trial
