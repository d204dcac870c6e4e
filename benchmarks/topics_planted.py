"""Topics planted in a generated head: how many are recovered, beside the cost of the paper's SVD.

python -m benchmarks.topics_planted [ROWS WIDTH] [--folder FOLDER] [--device DEVICE]

A FOLDER keeps the head and its analysis for the next run.
"""

import argparse
import json
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measuring import print_headings, print_row, run_module

SIZES, TOPICS_PER_SIZE = (20, 50, 150), 100
COSINES = (0.2, 0.5)
"""The mean cosine between two members, in the weakest topics and in the strongest."""
RECOVERED_SHARE = 0.9


def planted_ids(rows: int) -> list[np.ndarray]:
    from_tokens = np.random.default_rng(0).permutation(np.arange(256, rows - 512))
    return np.split(from_tokens, np.repeat(SIZES, TOPICS_PER_SIZE).cumsum())[:-1]


def write(folder: Path, rows: int, width: int) -> None:
    """Each topic's direction is a mix of many rows, so it follows the head's falling spectrum."""
    import torch
    from safetensors.torch import save_file

    from benchmarks.generated import PADDING_ROWS, head, write_tokenizer

    write_tokenizer(folder, rows - PADDING_ROWS)
    matrix, random = head(rows, width, seed=0), np.random.default_rng(1)
    mean, topics = matrix[:8192].float().mean(0), planted_ids(rows)
    spread = matrix[:8192].float() - mean
    directions = torch.randn(len(topics), len(spread)) @ spread / len(spread) ** 0.5
    for ids, direction in zip(topics, directions, strict=True):
        share, at = random.uniform(*COSINES), torch.from_numpy(ids)
        mixed = (1 - share) ** 0.5 * (matrix[at].float() - mean) + share**0.5 * direction
        matrix[at] = (mixed + mean).bfloat16()
    save_file({"lm_head.weight": matrix}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"tie_word_embeddings": True}))


def search(folder: Path, device: str) -> None:
    """Prints the seconds, and each topic's members."""
    import torch  # noqa: F401 - loaded outside the clock, as it is for the SVD.

    from lmhead_tui.audit.opening import OpenOptions, open_model
    from lmhead_tui.features.topics.run import compute_topics

    model = open_model(str(folder), OpenOptions(device))
    started = time.perf_counter()
    members = compute_topics(model).members
    seconds = time.perf_counter() - started
    lists = [members.ids_of(index).tolist() for index in range(len(members))]
    print(json.dumps({"seconds": seconds, "lists": lists}))


def print_recovery(planted: list[np.ndarray], lists: list[list[int]]) -> None:
    """A planted topic of n tokens is recovered if one list's top n holds 90% of it."""
    print_headings("Planted topics", "Recovered")
    used = set()
    for size in SIZES:
        tops, recovered = [set(ids[:size]) for ids in lists], 0
        for topic in (set(ids.tolist()) for ids in planted if len(ids) == size):
            held = [len(topic & top) for top in tops]
            if max(held, default=0) >= RECOVERED_SHARE * size:
                recovered += 1
                used.add(int(np.argmax(held)))
        print_row(f"{TOPICS_PER_SIZE} of {size} tokens", recovered)
    print(f"\n{len(lists) - len(used)} other topics were listed.")


def measure(folder: Path, rows: int, width: int, device: str) -> None:
    os.environ.update(LMHEAD_CACHE_DIR=f"{folder}/cache", LMHEAD_DATA_DIR=f"{folder}/data")
    model, own = folder / "model", "benchmarks.topics_planted"
    if not model.exists():
        model.mkdir(parents=True)
        run_module(own, rows, width, "--folder", model, "--step", "write")
    run_module("lmhead_tui", "analyze", model, "--device", device)
    ours = run_module(own, "--folder", model, "--device", device, "--step", "search")
    print_recovery(planted_ids(rows), json.loads(ours.output)["lists"])
    paper = run_module("benchmarks.svd_stage", "paper", model, device)
    print_headings(f"{rows:,} x {width:,}", "Seconds", "Peak MB")
    for name, run in (("The paper's SVD", paper), ("Topics, from the cached SVD", ours)):
        print_row(name, f"{json.loads(run.output)['seconds']:.1f}", f"{run.megabytes:,.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="?", default=151_936)
    parser.add_argument("width", type=int, nargs="?", default=1_536)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--step", choices=["write", "search"], help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.step == "write":
        write(given.folder, given.rows, given.width)
    elif given.step == "search":
        search(given.folder, given.device)
    else:
        with TemporaryDirectory() as scratch:
            measure(given.folder or Path(scratch), given.rows, given.width, given.device)


if __name__ == "__main__":
    main()
