"""Label a model's glitch tokens for `benchmarks.glitch_ranking`, by verifying them.

python -m benchmarks.glitch_labels OWNER/NAME LABEL_FOLDER [--top N] [--share 0.25]

It verifies the N most suspect tokens by the glitch score and by magikarp's indicator for this
kind of head, and a seeded share of the vocabulary, which by default is all of it.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from benchmarks.glitch_ranking import COSINE, INPUT_LENGTH, rivals
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.features.verify.run import verify_tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--top", type=int, default=500)
    parser.add_argument("--share", type=float, default=1)
    options = parser.parse_args()
    model = open_model(options.model, OpenOptions())
    indicator = rivals(model)[COSINE if model.analysis.head.tied else INPUT_LENGTH]
    real = np.flatnonzero(~model.vocabulary.is_kind("padding"))
    rankings = model.analysis.glitches.scores, indicator
    leading = [real[np.argsort(-scores[real])[: options.top]] for scores in rankings]
    sample = np.random.default_rng(0).permutation(real)[: int(options.share * len(real))]
    tokens = verify_tokens(model, np.unique(np.concatenate([*leading, sample])).tolist())
    labels = {
        "model": options.model,
        "tested": [token.id for token in tokens],
        "glitch": [token.id for token in tokens if token.glitch],
        "works_in_words": [token.id for token in tokens if token.words and not token.glitch],
    }
    file = options.folder / f"{options.model.replace('/', '--')}.json"
    file.write_text(json.dumps(labels), "utf-8")
    print(f"{file}: {len(labels['glitch'])} glitches among {len(tokens):,} tokens")


if __name__ == "__main__":
    main()
