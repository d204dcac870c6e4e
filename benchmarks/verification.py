"""How well `verify` agrees with labels, and its speed beside three long prompts run one at a time.

python -m benchmarks.verification LABELS.json... [--most 300] [--others 200]

`benchmarks.glitch_ranking` describes a labels file. At most --most tokens of each labelled group
are verified, drawn with a seed, and --others tokens that are in neither group.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM

from benchmarks.glitch_ranking import read_labels
from benchmarks.measuring import print_headings, print_row
from lmhead_tui.analysis.repeats import GLITCH_BELOW
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.verify.cascade import answers
from lmhead_tui.features.verify.prompts import MARK, build_prompts, prompt_of
from lmhead_tui.features.verify.words import words_with
from lmhead_tui.inference.framing import read_framing
from lmhead_tui.inference.opening import open_local_runner

# Our words in the shapes of magikarp's prompts: 20 worked copies, a dialogue, and a run of 100.
LONG_PROMPTS = (
    "Each line that goes into this machine comes out of it unchanged, as these tests all show."
    + f"\nIn: «{MARK}»\nOut: «{MARK}»" * 21,
    "A dictionary service defines any phrase, and always starts its answer with the phrase itself."
    "\nCaller: Please define 'qwvrtz'.\nService: 'qwvrtz' is not a word that I have on record."
    f"\nCaller: Please define '{MARK}'.\nService: '{MARK}",
    "What follows is a log, in which one and the same phrase is printed over and over again:\n"
    + MARK * 102,
)
ONE_AT_A_TIME_TOKENS = 2


@torch.no_grad()
def one_at_a_time(model: AuditState, ids: list[int]) -> float:
    """Tokens a CPU second. This is kinder than magikarp, which also generates two more tokens."""
    framing = read_framing(model.origin)
    network = AutoModelForCausalLM.from_pretrained(model.name, dtype=torch.float32)
    prompts = [prompt_of(framing, framing.opening, text, []) for text in LONG_PROMPTS]
    started = time.process_time()
    for token in ids:
        for prompt in prompts:
            inputs = torch.tensor([prompt.before([token], token)])
            network(inputs, use_cache=False, logits_to_keep=1)
    return len(ids) / (time.process_time() - started)


def report(file: Path, most: int, others: int) -> None:
    labels, draw = read_labels(file), np.random.default_rng(0).permutation
    model = open_model(labels.model, OpenOptions("cpu"))
    rest = labels.tested(model) & ~model.mask_of([*labels.glitches, *labels.pieces])
    groups = {
        "Dead tokens": draw(labels.glitches)[:most].tolist(),
        "Working pieces": draw(labels.pieces)[:most].tolist(),
        "Other tokens": draw(np.flatnonzero(rest))[:others].tolist(),
    }
    rival = one_at_a_time(model, groups["Other tokens"][:ONE_AT_A_TIME_TOKENS])
    runner = open_local_runner(model.origin, "cpu")
    prompts = build_prompts(runner.framing)
    for name, ids in groups.items():
        if ids:
            started = time.process_time()
            batches = answers(runner, prompts, ids, partial(words_with, model))
            found = [one.probability < GLITCH_BELOW for batch in batches for one in batch.values()]
            speed = len(ids) / (time.process_time() - started) / rival
            print_row(model.label, name, str(len(ids)), str(sum(found)), f"{speed:.0f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, nargs="+")
    parser.add_argument("--most", type=int, default=300)
    parser.add_argument("--others", type=int, default=200)
    arguments = parser.parse_args()
    print_headings("Model", "Labelled as", "Verified", "Called glitches", "Speed-up")
    for file in arguments.labels:
        report(file, arguments.most, arguments.others)


if __name__ == "__main__":
    main()
