"""Label a model's glitch tokens for `benchmarks.glitch_ranking`, by asking it to repeat tokens.

python -m benchmarks.glitch_labels OWNER/NAME LABEL_FOLDER [--top N] [--share 0.25]

It asks about the N most suspect tokens by the glitch score, the N by the cosine to unused rows,
and a seeded share of the vocabulary, which by default is all of it.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from benchmarks.glitch_ranking import COSINE, rivals
from lmhead_tui.audit.opening import Settings, open_model
from lmhead_tui.features.verify.run import verify_tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--top", type=int, default=500)
    parser.add_argument("--share", type=float, default=1)
    options = parser.parse_args()
    model = open_model(options.model, Settings())
    rankings = model.analysis.glitches.scores, rivals(model)[COSINE]
    leading = [np.argsort(-scores)[: options.top] for scores in rankings]
    sample = np.random.default_rng(0).permutation(model.rows)[: int(options.share * model.rows)]
    tokens = verify_tokens(model, np.unique(np.concatenate([*leading, sample])).tolist())
    labels = [{"id": t.id, "probability": t.probability, "glitch": t.glitch} for t in tokens]
    file = options.folder / f"{options.model.replace('/', '--')}.json"
    file.write_text(json.dumps(labels), "utf-8")
    print(f"{file}: {sum(t.glitch for t in tokens)} glitches among {len(tokens):,} tokens")


if __name__ == "__main__":
    main()
