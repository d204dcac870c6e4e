"""The folder of a training run, in which a Trainer leaves a `checkpoint-N` at each save."""

import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from lmhead_tui.checkpoint.names import is_vocabulary

_CHECKPOINT = re.compile(r"checkpoint-([0-9]{1,18})")


def run_with_tokenizer(folder: Path) -> Path | None:
    """The run's folder, if this is a checkpoint that has no tokenizer and the run has one."""

    def has_tokenizer(place: Path) -> bool:
        return any(is_vocabulary(file.name) for file in place.glob("*"))

    if _CHECKPOINT.fullmatch(folder.name) and not has_tokenizer(folder):
        return folder.parent if has_tokenizer(folder.parent) else None
    return None


def latest_checkpoint(weights: Iterable[str]) -> str | None:
    """The name of a run's last checkpoint, given the paths of the weights below its folder."""
    folders = map(posixpath.dirname, weights)
    steps = {int(match[1]): name for name in folders if (match := _CHECKPOINT.fullmatch(name))}
    return steps[max(steps)] if steps else None
