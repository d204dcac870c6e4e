"""What every order of pruning costs, at a tenth of the vocabulary.

python -m benchmarks.pruning TEXT_FOLDER [MODEL...] [--passages N] [--load]
"""

import argparse
import json
import random
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.measuring import print_row
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.prune.cost import CostMeter
from lmhead_tui.features.prune.numbering import Numbering
from lmhead_tui.features.prune.plan import make_plan
from lmhead_tui.features.prune.prunable import Prunable, open_prunable
from lmhead_tui.features.prune.result import ORDERS
from lmhead_tui.features.prune.run import prune
from lmhead_tui.features.prune.write import MAP_FILE
from lmhead_tui.inference.opening import open_local_runner
from lmhead_tui.inference.quiet import quietly
from lmhead_tui.progress import silent
from lmhead_tui.reading.texts import check_texts
from lmhead_tui.wording import figure

MODELS = ("openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M")
FRACTION = 0.1
CODE = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-c]*.py"))
PROMPT = "The capital of France is"
RANDOM_STRINGS = 2000
CODE_POINTS = (range(0x100), range(0x3000), range(0x4E00, 0xA000), range(0x1F300, 0x1F700))


def removals(model: AuditState, prunable: Prunable) -> Iterator[tuple[str, list[int]]]:
    """The ids that each order removes, and then those of a shuffled order, as a control."""
    for order in ORDERS:
        removed = [token.id for token in prune(model, fraction=FRACTION, by=order).removed]
        yield order, removed
    padding = model.vocabulary.is_kind("padding").nonzero()[0].tolist()
    shuffled = padding + random.Random(0).sample(range(model.rows), model.rows)
    plan = make_plan(prunable.bpe.parts, prunable.protected, (), shuffled, len(removed))
    yield "random", plan.removed


def print_costs(model: AuditState, files: list[Path], passages: int) -> None:
    """Growth in tokens on each text. Bits per byte are measured on `files`."""
    prunable = open_prunable(model.origin, model.analysis.head.tensor, model.vocabulary, silent)
    runner = open_local_runner(model.origin, model.device) if passages else None
    meters = [
        CostMeter(prunable.bpe, model.rows, check_texts(paths, silent), scores, passages, silent)
        for paths, scores in ((files, runner), (CODE, None), ((), None))
    ]
    print_row("Order", "Folder", "Python", "Built-in", "Bits per byte")
    print_row("(bytes)", *(f"{m.text_bytes:,}" for m in meters), f"{meters[0].evaluated_bytes:,}")
    bits = meters[0].original.bits_per_byte
    print_row("(unpruned)", *(f"{m.original.tokens:,}" for m in meters), figure(bits, ".3f"))
    for order, removed in removals(model, prunable):
        costs = [meter.cost_of(Numbering(model.rows, removed)) for meter in meters]
        bits = costs[0].bits_per_byte
        print_row(order, *(f"{cost.growth:.2%}" for cost in costs), figure(bits, ".3f"))


def print_loaded(model: AuditState, files: list[Path]) -> None:
    """Writes the default plan, and holds what transformers loads against the original."""
    with TemporaryDirectory() as folder, quietly(), torch.inference_mode():
        result = prune(model, fraction=FRACTION, output=folder)
        old_to_new = json.loads(Path(folder, MAP_FILE).read_text())["old_to_new"]
        kept = torch.tensor([old for old, new in enumerate(old_to_new) if new is not None])
        names = (model.name, folder)
        original, pruned = (AutoModelForCausalLM.from_pretrained(n, dtype="float32") for n in names)
        old, new = map(AutoTokenizer.from_pretrained, names)
        ids = pruned.generate(**new(PROMPT, return_tensors="pt"), max_new_tokens=12)
        difference = (pruned(ids).logits - original(kept[ids]).logits[..., kept]).abs().max()
        texts = [
            *(file.read_text("utf-8-sig") for file in files),
            *(old.decode([token.id]) for token in result.removed),
            *random_strings(),
        ]
        before, after = (one.decode(one(texts).input_ids) for one in (old, new))
    share = result.parameters_saved / original.num_parameters()
    print(f"Rows: {result.vocab_size:,} to {result.new_vocab_size:,}")
    print(f"Parameters saved: {result.parameters_saved:,} ({share:.1%})")
    print(f"Generates: {new.decode(ids[0])!r}")
    print(f"Largest change in a kept token's logit: {difference:.1e}")
    print(f"Of {len(texts):,} texts, {same(before, after):,} decode as before; ", end="")
    print(f"{same(texts, before):,} round-trip before and {same(texts, after):,} after")


def random_strings() -> list[str]:
    draw = random.Random(0).choice
    return ["".join(chr(draw(draw(CODE_POINTS))) for _ in range(8)) for _ in range(RANDOM_STRINGS)]


def same(these: list[str], those: list[str]) -> int:
    return sum(this == that for this, that in zip(these, those, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds .txt files")
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--passages", type=int, default=0, help="also run the model on N passages")
    parser.add_argument("--load", action="store_true", help="instead, write, load and generate")
    arguments = parser.parse_args()
    if not (files := sorted(arguments.folder.glob("*.txt"))):
        parser.error(f"{arguments.folder} holds no .txt file")
    for name in arguments.models:
        model = open_model(name, OpenOptions())
        print(f"\n{model.label}")
        if arguments.load:
            print_loaded(model, files)
        else:
            print_costs(model, files, arguments.passages)


if __name__ == "__main__":
    main()
