"""How well the glitch score ranks labelled glitch tokens, beside WPS and magikarp's indicators.

python -m benchmarks.glitch_ranking LABEL_FOLDER...

A labels file is a JSON object with `model`, `glitch` (the ids of dead tokens) and perhaps
`works_in_words` (the ids of pieces that fail only alone). `tested` is a number of ids, a list of
them, or words such as "even ids under 50277". Without it, the text tokens of two or more bytes
count. `benchmarks.glitch_labels` writes such a file.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from benchmarks.measuring import print_headings, print_row
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.audit.state import AuditState
from lmhead_tui.compute.stream import CPU, RowStream
from lmhead_tui.detect.glitch.unused import never_in_utf8
from lmhead_tui.progress import silent

STAND_IN_ROWS = 10
COSINE, INPUT_LENGTH = "Cosine to unused rows", "Input length"


def average_precision(scores: NDArray[np.floating], glitch: NDArray[np.bool_]) -> float:
    """The mean, over the glitches, of the precision among tokens that score at least as high."""
    everyone, glitches = np.sort(-scores), np.sort(-scores[glitch])
    found = glitches.searchsorted(glitches, "right")
    return float(np.mean(found / everyone.searchsorted(glitches, "right")))


def rivals(model: AuditState) -> dict[str, NDArray[np.floating]]:
    """Higher is more suspect. A tied head is its own input embedding."""
    head, wps = model.origin.head(), model.spectrum.wps
    unused = np.flatnonzero(never_in_utf8(model.vocabulary) | model.vocabulary.is_kind("padding"))
    if not len(unused):
        unused = np.argsort(wps)[:STAND_IN_ROWS]
    outputs = RowStream(head.rows, CPU)
    mean_unused = outputs.take(torch.from_numpy(unused)).mean(0).double()
    cosines = outputs.map(lambda _, rows: torch.cosine_similarity(rows.double(), mean_unused))
    inputs = RowStream(head.open_embedding(silent) or head.rows, CPU)
    return {
        "WPS": -wps,
        COSINE: torch.cat([*cosines]).numpy(),
        INPUT_LENGTH: -torch.cat([*inputs.map(lambda _, rows: rows.norm(dim=1))]).numpy(),
    }


def longer_texts(model: AuditState) -> NDArray[np.bool_]:
    return model.vocabulary.is_kind("text") & (np.diff(model.vocabulary.offsets) > 1)


@dataclass(frozen=True)
class Labels:
    model: str
    glitches: list[int]
    pieces: list[int]
    which: int | list[int] | str | None

    def tested(self, model: AuditState) -> NDArray[np.bool_]:
        match self.which.split() if isinstance(self.which, str) else self.which:
            case None:
                return longer_texts(model)
            case int(count):
                return model.mask_of(range(count))
            case ["even" | "odd" as parity, "ids", "under", count]:
                return model.mask_of(range(parity == "odd", int(count), 2))
            case ids:
                return model.mask_of(ids)


def read_labels(file: Path) -> Labels:
    fields = json.loads(file.read_text("utf-8"))
    glitches, pieces = ([*map(int, fields.get(key, ()))] for key in ("glitch", "works_in_words"))
    return Labels(fields["model"], glitches, pieces, fields.get("tested"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, nargs="+")
    files = [
        file for folder in parser.parse_args().labels for file in sorted(folder.glob("*.json"))
    ]
    if not files:
        parser.error("the folders hold no JSON file")
    print("Average precision, and in brackets over text tokens of two or more bytes.")
    for file in files:
        labels = read_labels(file)
        model = open_model(labels.model, OpenOptions())
        glitch = model.mask_of(labels.glitches)
        tested = labels.tested(model)
        words = tested & longer_texts(model)
        scores = {"Glitch score": model.analysis.glitches.scores} | rivals(model)
        if file == files[0]:
            print_headings("Labels", "Asked", "Glitches", *scores, "Likely", "Precision", "Recall")
        listed, found = (model.likely & tested).sum(), (model.likely & glitch).sum()
        print_row(
            file.stem,
            f"{tested.sum():,}",
            f"{glitch.sum()} ({(glitch & words).sum()})",
            *(
                f"{average_precision(score[tested], glitch[tested]):.3f} "
                f"({average_precision(score[words], glitch[words]):.3f})"
                for score in scores.values()
            ),
            str(listed),
            f"{found / max(listed, 1):.2f}",
            f"{found / glitch.sum():.2f}",
        )


if __name__ == "__main__":
    main()
