"""What the lexicon finds in real vocabularies, beside the paper's view, and how often it is right.

python -m benchmarks.sensitive [--phrases FILE] [--also MODEL...] [--o200k TIKTOKEN_FILE]

FILE has a phrase a line, and their tiers are counted. Each MODEL, which may be a tokenizer file,
joins the table of tiers. With o200k_base.tiktoken, the advert tier is scored on labelled tokens.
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
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.audit.state import AuditState
from lmhead_tui.audit.vectors import PAPER_K, PAPER_VECTORS
from lmhead_tui.detect.lexicon.entries import TIERS, Hit
from lmhead_tui.detect.lexicon.scan import find_sensitive
from lmhead_tui.detect.lexicon.sources import load_lexicon
from lmhead_tui.features.adverts.run import find_adverts
from lmhead_tui.spectrum.result import POSITIVE
from lmhead_tui.vocabulary.table import Vocabulary
from lmhead_tui.wording import figure

LABELS = json.loads(Path(__file__).with_name("sensitive_labels.json").read_text())
ADVERT_LABELS = json.loads(Path(__file__).with_name("advert_labels.json").read_text())
CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
SAMPLE, SCANNED = 200, 262_144


def tallied(names: Iterable[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in Counter(names).most_common())


def precision(model: AuditState) -> str:
    """A hit that has no label counts as wrong."""
    sample = random.Random(0).sample(sorted(model.listed), min(SAMPLE, len(model.listed)))
    right, wrong = (len({*sample} & {*LABELS[model.name][key]}) for key in ("right", "wrong"))
    unlabelled = len(sample) - right - wrong
    return f"{right / len(sample):.1%} of {len(sample)}" + f", {unlabelled} new" * bool(unlabelled)


def scan(tokens: list[bytes]) -> tuple[list[Hit], float]:
    """The hits, and the CPU seconds with the parsing of the lists."""
    vocabulary = Vocabulary.from_tokens(tokens, ["text"] * len(tokens))
    started = time.process_time()
    return [*find_sensitive(vocabulary, load_lexicon()).values()], time.process_time() - started


def print_tiers(models: Iterable[AuditState]) -> None:
    print_headings("Model", *TIERS, "Conclusion", "Adverts by script", "Untrained adverts")
    for model in models:
        adverts = find_adverts(model)
        scripts = ", ".join(f"{one.script} {one.count}" for one in adverts.scripts)
        untrained = figure(adverts.untrained, "d")
        print_row(model.label, *adverts.tiers.values(), adverts.pollution, scripts, untrained)


def print_labelled(model: AuditState) -> None:
    adverts = {*find_adverts(model).ids}

    def share(ids: list[int]) -> str:
        found = len(adverts & {*ids})
        return f"{found} of {len(ids)} ({found / len(ids):.1%})"

    groups = {name: labels for name, labels in ADVERT_LABELS.items() if name != "about"}
    groups["All"] = {
        label: [key for labels in groups.values() for key in labels[label]]
        for label in ("spam", "unsure", "honest")
    }
    print_headings("Labelled tokens", "Spam in advert", "With the unsure", "Honest in advert")
    for name, labels in groups.items():
        spam, unsure, honest = labels["spam"], labels["unsure"], labels["honest"]
        print_row(name, share(spam), share(spam + unsure), share(honest))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--phrases", type=Path, metavar="FILE")
    parser.add_argument("--also", nargs="+", default=[], metavar="MODEL")
    parser.add_argument("--o200k", metavar="TIKTOKEN_FILE")
    arguments = parser.parse_args()
    models = [open_model(name, OpenOptions()) for name in LABELS if name != "about"]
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
    print_tiers([*models, *(open_model(name, OpenOptions()) for name in [CHAT, *arguments.also])])
    if arguments.o200k:
        print_labelled(open_model(arguments.o200k, OpenOptions()))
    largest = max(models, key=lambda model: model.rows).vocabulary.tokens
    _, seconds = scan([*islice(cycle(largest), SCANNED)])
    print(f"\n{SCANNED:,} tokens are scanned in {seconds:.2f} s of CPU.")
    if arguments.phrases:
        lines = arguments.phrases.read_bytes().splitlines()
        print(f"Of the {len(lines)} phrases: {tallied(hit.tier for hit in scan(lines)[0])}.")


if __name__ == "__main__":
    main()
