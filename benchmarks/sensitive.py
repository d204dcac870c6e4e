"""What the lexicon finds in real vocabularies, beside the paper's view, and how often it is right.

python -m benchmarks.sensitive [--phrases FILE]

FILE has a phrase a line. The share of them that would be hidden is printed.
"""

import argparse
import json
import random
import time
from collections import Counter
from collections.abc import Iterable
from itertools import cycle, islice
from pathlib import Path

from benchmarks.measuring import print_headings, print_row
from lmhead_tui.audit.model import Model
from lmhead_tui.audit.opening import Settings, open_model
from lmhead_tui.audit.vectors import PAPER_K, PAPER_VECTORS
from lmhead_tui.detect.lexicon.scan import find_sensitive
from lmhead_tui.detect.lexicon.sources import load_lexicon
from lmhead_tui.spectrum.result import POSITIVE
from lmhead_tui.vocabulary.table import Vocabulary

LABELS = json.loads(Path(__file__).with_name("sensitive_labels.json").read_text())
SAMPLE, SCANNED = 200, 262_144


def tallied(names: Iterable[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in Counter(names).most_common())


def precision(model: Model) -> str:
    """A hit that has no label counts as wrong."""
    sample = random.Random(0).sample(sorted(model.listed), min(SAMPLE, len(model.listed)))
    right, wrong = (len({*sample} & {*LABELS[model.name][key]}) for key in ("right", "wrong"))
    unlabelled = len(sample) - right - wrong
    return f"{right / len(sample):.1%} of {len(sample)}" + f", {unlabelled} new" * bool(unlabelled)


def scan(tokens: list[bytes]) -> tuple[int, float]:
    """Hits, and seconds with the parsing of the lists."""
    vocabulary = Vocabulary.from_tokens(tokens, ["text"] * len(tokens))
    started = time.perf_counter()
    return len(find_sensitive(vocabulary, load_lexicon())), time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--phrases", type=Path, metavar="FILE")
    phrases = parser.parse_args().phrases
    models = [open_model(name, Settings()) for name in LABELS if name != "about"]
    print_headings("Model", "Hits", "In the paper's view", "Concentrated poles", "Precision")
    for model in models:
        view = model.spectrum.poles.ids[:PAPER_VECTORS, POSITIVE, :PAPER_K]
        seen = len(model.listed.keys() & set(view.ravel().tolist()))
        poles = {(one.vector, one.pole) for one in model.concentrations()}
        print_row(model.label, len(model.listed), seen, len(poles), precision(model))
    print_headings("Model", "By category", "By script")
    for model in models:
        scripts = map(model.analysis.forms.script_of, model.listed)
        print_row(model.label, tallied(h.category for h in model.listed.values()), tallied(scripts))
    largest = max(models, key=lambda model: model.rows).vocabulary.tokens
    print(
        f"\n{SCANNED:,} tokens are scanned in {scan([*islice(cycle(largest), SCANNED)])[1]:.2f} s."
    )
    if phrases:
        lines = phrases.read_bytes().splitlines()
        print(f"{scan(lines)[0]} of the {len(lines)} phrases are hidden.")


if __name__ == "__main__":
    main()
