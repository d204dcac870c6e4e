"""A run's contexts as CSV, a row for each, written as they are read."""

import csv
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TextIO

import numpy as np

from lmhead_tui.atomic import replacing
from lmhead_tui.errors import LmheadError
from lmhead_tui.export.saving import check_destination
from lmhead_tui.features.logits.contexts import Contexts
from lmhead_tui.features.logits.measures import FIT_COLUMNS, NO_TOKEN
from lmhead_tui.progress import Progress, silent
from lmhead_tui.reading.cells import to_spreadsheet
from lmhead_tui.vocabulary.literal import literal

_COLUMNS = (
    *("context", "file", "offset", "token_id", "token", "top_id", "top_token", "top_probability"),
    *("next_id", "next_token", "nll", "rank", "probability", "entropy", "k", *FIT_COLUMNS),
)


def check_csv_destination(path: Path) -> Path:
    """Refuse to overwrite a file that is not CSV, such as a text given to --csv by mistake."""
    target = check_destination(path)
    if target.suffix.lower() != ".csv" and os.path.exists(target):  # noqa: PTH110
        raise LmheadError(f"{path} exists, and is no CSV file. Give a name that ends in .csv.")
    return target


def save_contexts(
    contexts: Contexts, path: Path, reveal: bool = False, progress: Progress = silent
) -> None:
    """Save the contexts as CSV, with the byte order mark that tells spreadsheets it is UTF-8."""
    with (
        replacing(check_csv_destination(path)) as draft,
        draft.open("w", encoding="utf-8-sig", newline="") as file,
    ):
        write_contexts(contexts, file, reveal, progress)


def write_contexts(
    contexts: Contexts, file: TextIO, reveal: bool = False, progress: Progress = silent
) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(
        [*_COLUMNS, *(f"{name}_{k}" for k in contexts.cutoffs.ks for name in FIT_COLUMNS)]
    )
    for index, row in enumerate(_rows(contexts, reveal)):
        progress("Writing the contexts", index, contexts.count)
        writer.writerow([index, *(f"{c:.7g}" if isinstance(c, float) else c for c in row)])


def _rows(contexts: Contexts, reveal: bool) -> Iterator[list[object]]:
    @cache
    def token(token_id: int) -> tuple[int, str]:
        return token_id, to_spreadsheet(literal(contexts.model.token(token_id, reveal).text or ""))

    files, cutoffs = [to_spreadsheet(literal(name)) for name in contexts.files], contexts.cutoffs
    for page in contexts.pages():
        for row, (last, following) in enumerate(page.ids[:, -2:].tolist()):
            nll, fits = float(page.nll[row]), page.fits[row]
            outcome: tuple[object, ...] = ("",) * 5
            if following != NO_TOKEN:
                outcome = (*token(following), nll, page.ranks[row], np.exp(-nll))
            yield [
                *(files[page.texts[row]], page.offsets[row], *token(last)),
                *(*token(int(page.top_ids[row, 0])), float(page.top_probabilities[row, 0])),
                *(*outcome, float(page.entropy[row])),
                *(cutoffs.k, *fits[cutoffs.k_index].tolist(), *fits.ravel().tolist()),
            ]
