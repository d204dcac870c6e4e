"""Whether rows that a fine-tune adds to a real tied head change how the other tokens rank.

python -m benchmarks.glitch_added_rows [MODEL]
"""

import argparse
from collections.abc import Callable

import numpy as np
import torch

from benchmarks.measuring import print_headings, print_row
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.checkpoint.rows import TensorRows
from lmhead_tui.compute.stream import CPU, RowStream
from lmhead_tui.detect.glitch.score import score_glitches
from lmhead_tui.spectrum.svd import streamed_svd
from lmhead_tui.vocabulary.table import Vocabulary

TOP = 100
# From the head, and as many rows of standard normal noise as are wanted.
INITIALISATIONS: dict[str, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = {
    "zero": lambda _, noise: 0 * noise,
    "normal, 0.02": lambda _, noise: 0.02 * noise,
    "normal, 1": lambda _, noise: noise,
    "the mean row": lambda head, noise: head.mean(0) + 0 * noise,
    "the rows' mean and spread": lambda head, noise: head.mean(0) + head.std(0) * noise,
    "copies of one row": lambda head, noise: head[len(head) // 2] + 0 * noise,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    model = open_model(parser.parse_args().model, OpenOptions())
    before, rows = model.analysis.glitches, model.rows
    head = model.origin.head().rows.read(0, rows).float()
    kinds = [model.vocabulary.kind_of(token_id) for token_id in range(rows)]
    leading = np.argsort(-before.scores)[:TOP]
    torch.manual_seed(0)
    print(f"{before.likely.sum()} likely glitches before any row is added.")
    print_headings("New rows", "Count", "Likely kept", "Newly likely", f"Top {TOP} kept")
    for name, initialise in INITIALISATIONS.items():
        for count in (8, rows // 20):
            added = initialise(head, torch.randn(count, head.shape[1]))
            stream = RowStream(TensorRows(torch.cat([head, added])), CPU)
            vocabulary = Vocabulary.from_tokens(
                [*model.vocabulary.tokens, *(b"<new_%d>" % n for n in range(count))],
                kinds + ["text"] * count,
            )
            after = score_glitches(stream, lambda: None, streamed_svd(stream), vocabulary)
            likely = after.likely[:rows]
            print_row(
                name,
                f"{count:,}",
                (likely & before.likely).sum(),
                (likely & ~before.likely).sum(),
                np.isin(leading, np.argsort(-after.scores[:rows])[:TOP]).sum(),
            )


if __name__ == "__main__":
    main()
