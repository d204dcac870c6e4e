"""What the rules know of all of a model's weights: their files, and what values they hold."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from lmhead_tui.analysis.weights_scan import WeightsScan, scan_weights, stored_scan
from lmhead_tui.checkpoint.chat.settings import CONFIG
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.evidence import CannotCheckError, NotApplicableError
from lmhead_tui.features.diagnose.once import once
from lmhead_tui.features.diagnose.quoting import quote_text
from lmhead_tui.progress import Progress

if TYPE_CHECKING:
    import torch

    from lmhead_tui.checkpoint.stored import StoredTensor

LAYER_NUMBER = re.compile(r"(?<=\.)\d+(?=\.)")
FLOATS = ("F64", "F32", "F16", "BF16")
_SHOWN = 5
_VALUES_AT_ONCE = 1 << 24


def weight_folders(case: Case) -> tuple[Source, ...]:
    """Return each folder that weights are read from, with a base before its adapter."""
    if not (case.origin.has_weights and (folders := case.origin.source.weight_folders)):
        raise NotApplicableError("No weights are read from files.")
    return folders


def is_for_transformers(source: Source, progress: Progress) -> bool:
    """Whether the folder's config says that transformers saved it, or is to load it."""
    try:
        settings = source.json(CONFIG, progress)
    except LmheadError:
        return True
    return bool(settings.keys() & {"model_type", "architectures", "transformers_version"})


def has_layers(names: Iterable[str]) -> bool:
    """Whether these are the tensors of a whole model, and not only a head or an embedding."""
    return any(map(LAYER_NUMBER.search, names))


@once
def scans(case: Case) -> list[WeightsScan]:
    """Return the search for NaN, Inf and zeros of each set of weights, with a base first."""
    case.need_model()
    source = case.origin.source
    if not source.is_whole:
        raise CannotCheckError("A head in memory comes with no other weights.")
    stored = [scan for location in source.locations if (scan := stored_scan(location))]
    if stored and len(stored) == len(source.locations):
        return stored
    if not source.locations:
        case.need_thorough()
        return [_scan_in_memory(source.tensors(case.progress).values(), case.progress)]
    case.need_weights()
    return [scan_weights(location, case.progress) for location in source.locations]


def _scan_in_memory(tensors: Iterable["StoredTensor"], progress: Progress) -> WeightsScan:
    from lmhead_tui.checkpoint.values import search

    def blocks(tensor: "StoredTensor") -> Iterator["torch.Tensor"]:
        rows = tensor.open(progress)
        step = max(1, _VALUES_AT_ONCE // max(1, rows.shape[1]))
        for start in range(0, rows.shape[0], step):
            yield rows.read(start, start + step)

    scan = WeightsScan()
    with held_in_this_process():
        for tensor in tensors:
            scan.add(tensor.name, search(blocks(tensor)))
    return scan


@contextmanager
def held_in_this_process() -> Iterator[None]:
    """Turn a failed read of an offloaded tensor, which has no values, into `CannotCheckError`."""
    try:
        yield
    except NotImplementedError as error:
        reason = "Some weights are offloaded. Save the model, and open that folder."
        raise CannotCheckError(reason) from error


def first_few(lines: Sequence[str]) -> tuple[str, ...]:
    """Return a problem's evidence: the first lines, and how many are left out."""
    more = len(lines) - _SHOWN
    return (*lines[:_SHOWN], *([f"And {more:,} more."] if more > 0 else []))


def name_list(names: Sequence[str]) -> tuple[str, ...]:
    """Return evidence that names the first few tensors."""
    return first_few([quote_text(name) for name in names])
