"""Whether `compare` gives the right lineage for every pair of real models, and for altered copies.

python -m benchmarks.lineage [MODEL...] [--copies MODEL...]

It reads only the heads, and needs no analysis. A copy's noise is given as a share of the centred
head's standard deviation. A gain on each column stands for a final norm that was folded in.
"""

import argparse
from collections.abc import Iterator
from functools import cache
from itertools import combinations

import torch

from benchmarks.measuring import print_headings, print_row
from lmhead_tui.analysis.origin import Origin
from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.checkpoint.rows import Rows, TensorRows
from lmhead_tui.compute.stream import CPU
from lmhead_tui.features.compare.join import join_vocabularies
from lmhead_tui.features.compare.likeness import likeness_of
from lmhead_tui.features.compare.lineage import head_lineage
from lmhead_tui.features.compare.rows import ChosenRows
from lmhead_tui.features.compare.side import Passes
from lmhead_tui.progress import silent
from lmhead_tui.vocabulary.table import Vocabulary
from lmhead_tui.wording import figure

# By their model cards and papers, the models on one line started from the same weights.
FAMILIES = """
openai-community/gpt2 distilbert/distilgpt2
openai-community/gpt2-medium
EleutherAI/gpt-neo-125m
EleutherAI/pythia-70m
EleutherAI/pythia-160m
EleutherAI/pythia-410m
HuggingFaceTB/SmolLM2-135M HuggingFaceTB/SmolLM2-135M-Instruct
HuggingFaceTB/SmolLM2-360M HuggingFaceTB/SmolLM2-360M-Instruct
google/flan-t5-small
FacebookAI/xlm-roberta-base
openai/whisper-tiny
google-bert/bert-base-uncased distilbert/distilbert-base-uncased
google-bert/bert-base-cased
FacebookAI/roberta-base
"""
FAMILY = {name: line for line in FAMILIES.splitlines() for name in line.split()}
COPIED = ["openai-community/gpt2", "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M"]
Case = tuple[str, Rows, Rows, str]


@cache
def head_of(name: str) -> tuple[Rows, Vocabulary]:
    origin = Origin(locate(name), ReadOptions())
    rows = origin.head().rows
    return rows, origin.tokenizer().vocabulary(rows.shape[0])[0]


def pairs(names: list[str]) -> Iterator[Case]:
    for first, second in combinations(names, 2):
        heads, vocabularies = zip(head_of(first), head_of(second), strict=True)
        joined = zip(heads, join_vocabularies(*vocabularies), strict=True)
        a, b = (ChosenRows(rows, torch.from_numpy(shared.ids)) for rows, shared in joined)
        truth = "derived" if FAMILY[first] == FAMILY[second] else "independent"
        yield f"{first}, {second}", a, b, truth


def copies(name: str) -> Iterator[Case]:
    torch.manual_seed(0)
    rows = head_of(name)[0]
    head = rows.take(torch.arange(0, rows.shape[0], 10)).float()
    noise = torch.randn_like(head) * (head - head.mean(0)).std()
    rotation = torch.linalg.qr(torch.randn(head.shape[1], head.shape[1])).Q
    altered = {f"noise {share}": head + share * noise for share in (0, 0.1, 0.5, 1)}
    altered["gains, noise 0.1"] = altered["noise 0.1"] * torch.randn(head.shape[1]).div(2).exp()
    for change, copy in altered.items():
        yield f"{name}, {change}", TensorRows(head), TensorRows(copy), "derived"
        yield f"{name}, {change}, rotated", TensorRows(head), TensorRows(copy @ rotation), "rotated"


def judge(title: str, cases: Iterator[Case]) -> None:
    print_headings(title, "Row cosine", "Predicted", "Evenness", "Lineage", "Right")
    right = []
    for label, a, b, truth in cases:
        likeness = likeness_of(a, b, Passes(CPU, silent))
        right.append((found := head_lineage(likeness)) == truth)
        figures = (figure(one, ".2f") for one in vars(likeness).values())
        print_row(label, *figures, found, "yes" if right[-1] else "NO")
    print(f"\n{sum(right)} of {len(right)} are right.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=[*FAMILY], metavar="MODEL")
    parser.add_argument("--copies", nargs="*", default=COPIED, metavar="MODEL")
    given = parser.parse_args()
    judge("Pair", pairs(given.models))
    judge("Copy", (case for name in given.copies for case in copies(name)))


if __name__ == "__main__":
    main()
