"""Questions that need the head's rows again. The first one loads torch."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.audit.state import AuditState
from lmhead_tui.progress import Progress, silent
from lmhead_tui.spectrum.result import Poles

if TYPE_CHECKING:
    from lmhead_tui.compute.stream import RowStream

Result = TypeVar("Result")


def over_rows(
    model: AuditState, job: Callable[["RowStream"], Result], progress: Progress
) -> Result:
    """Run `job` over the head's rows, on the model's device or wherever they fit."""
    progress("Reading the head", 0, 0)
    from lmhead_tui.compute.devices import choose_device, run_where_it_fits

    rows = model.origin.head(progress).rows
    device = choose_device(model.device)
    return run_where_it_fits(job, rows, device, lambda notice: progress(notice, 0, 0))


def rows_at(
    model: AuditState, ids: Sequence[int], progress: Progress = silent
) -> NDArray[np.float32]:
    """Return the head's rows at these ids, as an (n, d) array."""
    progress("Reading the head", 0, 0)
    import torch

    return (
        model.origin.head(progress).rows.take(torch.tensor(ids, dtype=torch.int64)).float().numpy()
    )


def deep_poles(
    model: AuditState, indices: Sequence[int], k: int, progress: Progress = silent
) -> Poles:
    """Compute the poles of these vectors to `k` tokens, which may be more than are cached."""
    import torch

    from lmhead_tui.spectrum.svd import poles_along

    directions = torch.tensor(model.spectrum.load_right_vectors()[list(indices)])
    mean_row = torch.tensor(model.spectrum.mean_row)
    return over_rows(model, lambda s: poles_along(s, directions, mean_row, k, progress), progress)


def strongest_vectors(
    model: AuditState, token_id: int, count: int, progress: Progress = silent
) -> list[tuple[int, float]]:
    """Return the vectors in which the token stands out most, each as its index and entry of U."""
    spectrum = model.spectrum
    (row,) = rows_at(model, [token_id], progress)
    resolved = slice(spectrum.resolved)
    entries = spectrum.load_right_vectors()[resolved] @ row / spectrum.singular_values[resolved]
    leading = np.argsort(-np.abs(entries), kind="stable")[:count]
    return [(int(index), float(entries[index])) for index in leading]


def neighbours(
    model: AuditState, token_id: int, progress: Progress = silent
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Every other id, nearest first, and (V,) the cosines of the centred rows by id."""
    model.checked_ids([token_id])

    def measure(stream: "RowStream") -> NDArray[np.float32]:
        from lmhead_tui.detect.neighbours import centred_cosines

        return centred_cosines(stream, model.spectrum, token_id, progress)

    cosines = over_rows(model, measure, progress)
    order = np.argsort(-cosines, kind="stable")
    return order[order != token_id], cosines
