"""The same experiment on each checkpoint of a training run. Free of torch."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.cache.entry import Contents
from lmhead_tui.cache.slots import Slot, locked, slot
from lmhead_tui.checkpoint.facts import Location, ReadOptions
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.logits.experiment import Experiment
from lmhead_tui.features.logits.result import MeanFit, NormalisedSpectrum, TrainingCheckpoint
from lmhead_tui.features.logits.run import run_experiment
from lmhead_tui.features.logits.store import Run, RunAddress
from lmhead_tui.progress import Progress

_VERSION = 1
_NAMED_STEP = re.compile(r"(?:step|checkpoint|ckpt|iter)s?[-_]?(\d+)(k(?![a-z]))?|^(\d+)$", re.I)


@dataclass(frozen=True)
class Checkpoint:
    name: str
    step: int | None
    location: Location


def find_checkpoints(
    model: Location, names: Sequence[str | os.PathLike[str]], revisions: Sequence[str]
) -> list[Checkpoint]:
    """Find the checkpoints, `model` among them, in order of step. Unknown steps come last."""
    if revisions and model.revision is None:
        raise LmheadError(
            f"{model.name} is not on the Hub, so it has no revisions. "
            "Give its checkpoints' folders with --checkpoint."
        )
    typed = [
        *(f"{model.name}@{revision}" for revision in revisions),
        *(os.fspath(n) for n in names),
    ]
    found: dict[str, Checkpoint] = {}
    base = "@".join(filter(None, (model.base.name, model.base.revision))) if model.base else None
    for name in (inner for one in typed for inner in _within(one)):
        location = locate(name, base=base)
        found.setdefault(location.stamp, _checkpoint(location, name))
    if found:
        found.setdefault(model.stamp, _checkpoint(model, model.name))
    return sorted(found.values(), key=lambda one: (one.step is None, one.step or 0))


def follow_training(
    experiment: Experiment, own: Run, checkpoints: Sequence[Checkpoint], progress: Progress
) -> list[TrainingCheckpoint]:
    """Run the experiment on each checkpoint in turn, and store the results beside `own`."""
    options = ReadOptions(trust_remote_code=experiment.origin.options.trust_remote_code)
    stages = []
    for number, one in enumerate(checkpoints, 1):
        prefix = f"{one.name} ({number} of {len(checkpoints)}): "

        def report(stage: str, done: int, total: int, prefix: str = prefix) -> None:
            progress(prefix + stage, done, total)

        run = own
        if one.location.stamp != own.address.stamp:
            try:
                run = run_experiment(experiment, Origin(one.location, options), False, report)
            except LmheadError as error:
                raise LmheadError(f"Checkpoint {one.name}: {error}") from error
        stages.append(
            TrainingCheckpoint(one.name, one.step, run.geometry.fits, run.geometry.spectrum)
        )
    if stages and stages != stored_stages(own.address):
        with locked(_slot(own.address).path, progress):
            _slot(own.address).write(Contents({"stages": list(map(asdict, stages))}, {}))
    return stages


def stored_stages(address: RunAddress) -> list[TrainingCheckpoint]:
    entry = _slot(address).read()
    return [
        TrainingCheckpoint(
            one["name"],
            one["step"],
            [MeanFit(**fit) for fit in one["fits"]],
            NormalisedSpectrum(**one["spectrum"]),
        )
        for one in (entry.facts["stages"] if entry else ())
    ]


def _slot(address: RunAddress) -> Slot:
    return slot(address.stamp, "dynamics", _VERSION, address.key)


def _within(name: str) -> list[str]:
    """A trainer's output folder stands for the checkpoints in it."""
    configs = sorted(Path(os.path.expanduser(name)).glob("*/*config.json")) if name else []  # noqa: PTH111
    inner = {str(one.parent): None for one in configs if _NAMED_STEP.search(one.parent.name)}
    return list(inner) or [name]


def _checkpoint(location: Location, typed: str) -> Checkpoint:
    if location.revision:
        name = typed.partition("@")[2] or Path(typed).name
    else:
        name = Path(location.name).name
        with suppress(OSError, ValueError, KeyError, TypeError):
            state = json.loads(Path(location.name, "trainer_state.json").read_bytes())
            return Checkpoint(name, int(state["global_step"]), location)
    match = _NAMED_STEP.search(name)
    step = int(match[1] or match[3]) * (1000 if match[2] else 1) if match else None
    return Checkpoint(name, step, location)
