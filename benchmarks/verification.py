"""Verification's speed beside three long prompts run one at a time, and its agreement with labels.

python -m benchmarks.verification LABELS_FOLDER [--labels gpt2.json] [--others 2000]

A labels file is JSON: {"model": ID, "tested": which ids, "glitch": {id: probability}}.
"""

import argparse
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from transformers import PreTrainedModel

from lmhead_tui.analysis.repeats import GLITCH_BELOW
from lmhead_tui.audit.opening import Settings, open_model
from lmhead_tui.features.verify.cascade import best_probabilities
from lmhead_tui.features.verify.framing import Framing, read_framing
from lmhead_tui.features.verify.local import LocalRunner
from lmhead_tui.features.verify.prompts import MARK, Ids, Prompt, build_prompts, prompt_of
from lmhead_tui.features.verify.run import candidates
from lmhead_tui.inference.loading import load_model
from lmhead_tui.progress import silent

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
ONE_AT_A_TIME_TOKENS = 12


@dataclass
class Speed:
    """Tokens a second."""

    wall: float = 0.0
    cpu: float = 0.0


@contextmanager
def timing(tokens: int) -> Iterator[Speed]:
    speed, wall, cpu = Speed(), time.perf_counter(), time.process_time()
    yield speed
    speed.wall = tokens / (time.perf_counter() - wall)
    speed.cpu = tokens / (time.process_time() - cpu)


@torch.inference_mode()
def one_at_a_time(network: PreTrainedModel, framing: Framing, ids: Ids) -> Speed:
    """Kinder than magikarp, which also generates two more tokens after each prompt."""
    prompts = [prompt_of(framing, framing.opening, text, []) for text in LONG_PROMPTS]
    print(f"The long prompts have {', '.join(str(len(prompt)) for prompt in prompts)} positions.")

    def ask(prompt: Prompt, token: int) -> float:
        inputs = torch.tensor([[*prompt.prefix, *prompt.suffixes(np.array([token]))[0]]])
        logits = network(inputs.to(network.device), use_cache=False, logits_to_keep=1).logits
        return float(logits[0, -1].softmax(-1)[token])

    for prompt in prompts:  # Warm up.
        ask(prompt, ids[0])
    with timing(len(ids)) as speed:
        for token in ids:
            max(ask(prompt, token) for prompt in prompts)
    return speed


def batched(runner: LocalRunner, prompts: list[Prompt], ids: Ids) -> tuple[Speed, int]:
    """And how many of `ids` are glitches."""
    answers: dict[int, float] = {}
    with timing(len(ids)) as speed:
        for settled in best_probabilities(runner, prompts, ids):
            answers |= settled
    return speed, sum(answer < GLITCH_BELOW for answer in answers.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds labels files")
    parser.add_argument("--labels", default="gpt2.json")
    parser.add_argument("--others", type=int, default=2000, help="tokens not labelled as glitches")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    if not (path := arguments.folder / arguments.labels).is_file():
        parser.error(f"{path} is no file")
    labels = json.loads(path.read_text())

    model = open_model(labels["model"], Settings(arguments.device))
    tested = np.flatnonzero(~model.vocabulary.is_kind("padding"))
    if "even" in str(labels.get("tested")):
        tested = tested[tested % 2 == 0]
    glitches = np.array([int(token) for token in labels["glitch"]])
    others = np.random.default_rng(0).permutation(np.setdiff1d(tested, glitches))
    groups = {
        "other tokens": others[: arguments.others],
        "the most suspect 2%": np.array(candidates(model)),
        "labelled glitches": glitches,
    }

    network = load_model(model.origin, model.device)
    framing = read_framing(model.origin, model.vocabulary, silent)
    print(f"{model.label} on {network.device}, {torch.get_num_threads()} threads.")
    rival = one_at_a_time(network, framing, others[:ONE_AT_A_TIME_TOKENS])
    print(f"One at a time: {rival.wall:.2f} tokens a second, {rival.cpu:.2f} a CPU second.\n")

    print("| Tokens | Asked | Called glitches | A second | Speed-up | In CPU time |")
    print("| --- " * 6 + "|")
    runner, prompts = LocalRunner(network), build_prompts(framing)
    for name, ids in groups.items():
        speed, found = batched(runner, prompts, ids)
        print(
            f"| {name} | {len(ids):,} | {found} ({found / len(ids):.2%}) | {speed.wall:.1f} "
            f"| {speed.wall / rival.wall:.0f}x | {speed.cpu / rival.cpu:.0f}x |",
            flush=True,
        )


if __name__ == "__main__":
    main()
