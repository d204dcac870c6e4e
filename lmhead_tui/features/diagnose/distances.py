"""How far each of a model's tensors lies from its base's, judged from a few of its rows."""

from contextlib import suppress
from typing import TYPE_CHECKING

from lmhead_tui.checkpoint.roles import head_names, is_embedding
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.evidence import CannotCheckError, Evidence, NotApplicableError
from lmhead_tui.features.diagnose.once import once
from lmhead_tui.features.diagnose.stored_weights import (
    FLOATS,
    LAYER_NUMBER,
    has_layers,
    held_in_this_process,
)
from lmhead_tui.inference.policy import weights_are_here
from lmhead_tui.progress import Progress

if TYPE_CHECKING:
    from lmhead_tui.checkpoint.stored import StoredTensor

_SAMPLED_ROWS = 32


@once
def distances_from_base(case: Case) -> dict[str, float]:
    """Return each comparable tensor's distance, as a share of its length in the base."""
    if not (base := case.base) or case.known_settings.gguf or base.known_settings.gguf:
        raise NotApplicableError("There is no base in the same format.")
    if not all(one.origin.has_weights and weights_are_here(one.origin) for one in (case, base)):
        raise NotApplicableError("The run compares models whose weights are not at hand.")
    case.need_thorough()
    try:
        with held_in_this_process():
            return _distances(case, base)
    except LmheadError as error:
        raise CannotCheckError("The files cannot be read.") from error


def is_untrained_copy(case: Case) -> bool:
    """Whether the weights are exactly the base's, so that the model has learned nothing new."""
    with suppress(CannotCheckError):
        distances = distances_from_base(case)
        return (
            not case.origin.location.base and has_layers(distances) and not any(distances.values())
        )
    return False


def _distances(case: Case, base: Evidence) -> dict[str, float]:
    """Measure each tensor's distance, unless added or removed layers renumbered the rest."""
    own, theirs = (one.origin.source.tensors(case.progress) for one in (case, base))
    layers = [
        {found for name in one for found in LAYER_NUMBER.findall(name)} for one in (own, theirs)
    ]
    if layers[0] != layers[1]:
        return {}
    names = list(own.keys() & theirs)
    if case.vocabulary.fingerprint != base.vocabulary.fingerprint:
        names = [name for name in names if not (is_embedding(name) or head_names([name]))]
    pairs = {name: (own[name], theirs[name]) for name in sorted(names)}
    return {
        name: _distance(now, before, case.progress)
        for name, (now, before) in pairs.items()
        if now.shape == before.shape and all(now.shape) and {now.dtype, before.dtype} <= {*FLOATS}
    }


def _distance(now: "StoredTensor", before: "StoredTensor", progress: Progress) -> float:
    """Only a few rows of a matrix are read, so that a large model takes no longer."""
    import torch

    rows = [tensor.open(progress) for tensor in (now, before)]
    count = rows[0].shape[0]
    ids = torch.arange(0, count, max(1, count // _SAMPLED_ROWS) if len(now.shape) > 1 else 1)
    if len(now.shape) > 2:  # Each row of fused experts is a whole matrix.
        ids = ids[:1]
    new, old = (one.take(ids).float().nan_to_num(0, 0, 0) for one in rows)
    return float((new - old).norm() / length) if (length := old.norm()) else 0
