"""What every order of pruning costs, at a tenth of the vocabulary.

python -m benchmarks.pruning TEXT_FOLDER [MODEL...] [--passages N] [--load]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from lmhead_tui.audit.model import Model
from lmhead_tui.audit.opening import Settings, open_model
from lmhead_tui.audit.prune import prune
from lmhead_tui.prune.result import ORDERS

MODELS = ("openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M")
FRACTION = 0.1
PROMPT = "The capital of France is"


def print_costs(model: Model, files: list[Path], passages: int) -> None:
    evaluation = {"evaluate": True, "passages": passages} if passages else {}
    print("| Order | More tokens | Bits per byte | Had to stay |\n| --- | --- | --- | --- |")
    for order in ORDERS:
        result = prune(model, fraction=FRACTION, by=order, files=files, **evaluation)
        cost = result.cost
        bits = f"{cost.after.bits_per_byte:.3f}" if passages else "-"
        print(
            f"| {order} | {cost.after.growth:.2%} | {bits} | {len(result.stayed):,} |", flush=True
        )
    print(
        f"{len(result.removed):,} rows and {result.parameters_saved:,} parameters go. "
        f"Unpruned: {cost.before.tokens:,} tokens for {cost.text_bytes:,} bytes."
    )
    if passages:
        print(f"Unpruned: {cost.before.bits_per_byte:.3f} bits per byte ", end="")
        print(f"over {cost.evaluated_bytes:,} bytes.")


def print_loaded(model: Model, files: list[Path]) -> None:
    """Writes the default plan, and holds what transformers loads against the original."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from lmhead_tui.inference.loading import load_model, quietly

    with TemporaryDirectory() as folder, quietly(), torch.inference_mode():
        removed = [token.id for token in prune(model, fraction=FRACTION, output=folder).removed]
        kept = torch.from_numpy(~model.mask_of(removed)).nonzero()[:, 0]
        tokenizer = AutoTokenizer.from_pretrained(folder)
        pruned = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        ids = pruned.generate(**tokenizer(PROMPT, return_tensors="pt"), max_new_tokens=12)
        original = load_model(model.origin, "cpu")(kept[ids]).logits[..., kept]
        difference = (pruned(ids).logits - original).abs().max()
        texts = [file.read_text("utf-8-sig") for file in files]
        same = sum(tokenizer.decode(tokenizer.encode(text)) == text for text in texts)
        print(f"Generates: {tokenizer.decode(ids[0])!r}")
        print(f"Largest change in a kept token's logit: {difference:.1e}")
        print(f"Files that round-trip: {same} of {len(texts)}")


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
        model = open_model(name, Settings())
        print(f"\n{model.label}")
        if arguments.load:
            print_loaded(model, files)
        else:
            print_costs(model, files, arguments.passages)


if __name__ == "__main__":
    main()
