"""How near `lmhead mixture` comes to known mixtures, and how fast it samples.

python -m benchmarks.mixture pile [--tokens N] [MODEL...]
python -m benchmarks.mixture known FOLDER NAME=PATH NAME=PATH NAME=PATH
python -m benchmarks.mixture rate [--device DEVICE] [--batches N...] [MODEL]

`pile` uses lmhead's cache, so a second run is quick. `known` trains its models into FOLDER, unless
they are there, on three corpora such as novels, Python's library and licences.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoModelForCausalLM, GPT2Config, GPT2LMHeadModel

from benchmarks.measuring import print_headings, print_row
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.features.mixture.references import OTHER, parse_references
from lmhead_tui.features.mixture.run import estimate_mixture
from lmhead_tui.features.mixture.sampling import PASSAGE_TOKENS
from lmhead_tui.features.mixture.wording import interval
from lmhead_tui.inference.half_weights import HalfWeights
from lmhead_tui.inference.network import Network
from lmhead_tui.inference.quiet import quietly
from lmhead_tui.inference.sampling import continue_randomly
from lmhead_tui.process_wide import quiet_transformers
from lmhead_tui.progress import silent
from lmhead_tui.reading.texts import check_texts

# The Pile's table in LLMSurgeon (Luo and others, ACL 2026), merged into lmhead's domains.
PILE = {
    "general": 0.38,
    "biomedicine": 0.206,
    "code": 0.158,
    "science": 0.118,
    "law": 0.113,
    "fiction": 0.025,
}
PILE_MODELS = ["EleutherAI/gpt-neo-125m", "EleutherAI/pythia-410m", "openai-community/gpt2"]
MIXTURES = [(0.6, 0.3, 0.1), (0.15, 0.25, 0.6), (0.2, 0.7, 0.1), (0.5, 0.0, 0.5)]
ROWS, WIDTH, STEPS, WINDOWS = 1024, 64, 900, 8
PIECE, MOST_PIECES = 2000, 300


def overlap(shares: dict[str, float]) -> str:
    """One less the total variation distance from the Pile."""
    return f"{sum(min(shares.get(name, 0), share) for name, share in PILE.items()):.1%}"


def pile(names: list[str], tokens: int | None) -> None:
    print_headings("Estimate", "Tokens", *PILE, "Overlap with the Pile")
    constant = {
        "The Pile": PILE,
        "Constant guess: equal shares": dict.fromkeys(PILE, 1 / len(PILE)),
        "Constant guess: all general": {"general": 1.0},
    }
    for label, shares in constant.items():
        print_row(label, "", *(f"{shares.get(name, 0):.1%}" for name in PILE), overlap(shares))
    for name in names or PILE_MODELS:
        found = estimate_mixture(open_model(name, OpenOptions()), tokens)
        cells = {one.name: f"{one.share:.1%} ({interval(one)})" for one in found.domains}
        shares = {one.name: one.share for one in found.domains}
        print_row(name, f"{found.tokens:,}", *map(cells.get, PILE), overlap(shares))


def train(folder: Path, texts: list[str], mixture: tuple[float, ...], seed: int) -> None:
    """Train a two-layer GPT-2 on windows cut from anywhere in the texts, in those shares."""
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(texts, ROWS, show_progress=False, special_tokens=["<|end|>"])
    streams = [np.array(tokenizer.encode(text).ids) for text in texts]
    random = np.random.default_rng(seed)
    torch.manual_seed(seed)
    sizes = {"vocab_size": ROWS, "n_positions": 128, "n_embd": WIDTH, "n_layer": 2, "n_head": 2}
    config = GPT2Config(**sizes, bos_token_id=0, eos_token_id=0, activation_function="gelu")
    model = GPT2LMHeadModel(config).eval()  # No dropout.
    optimiser = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 5e-3, total_steps=STEPS, pct_start=0.1
    )
    for _ in range(STEPS):
        chosen = [streams[at] for at in random.choice(len(streams), WINDOWS, p=mixture)]
        windows = [one[random.integers(len(one) - 72) :][:72] for one in chosen]
        ids = torch.from_numpy(np.stack(windows))
        model(ids, labels=ids).loss.backward()
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))


def known(folder: Path, corpora: dict[str, list[str]]) -> None:
    """Half of each corpus trains the models, and the other half is its reference."""
    folder.mkdir(parents=True, exist_ok=True)
    training, references = [], {name: [folder / f"{name}.txt"] for name in corpora}
    for name, files in corpora.items():
        pieces = [piece for text in check_texts(files, silent) for piece in text.passages(PIECE)]
        pieces = pieces[:: 1 + len(pieces) // (2 * MOST_PIECES)]
        training.append("".join(pieces[::2]))
        references[name][0].write_text("".join(pieces[1::2]), "utf-8")
    print_headings("References", *(f"{name}: true, found" for name in [*corpora, OTHER]))
    errors, held = [], []
    for seed, mixture in enumerate(MIXTURES):
        if not ((place := folder / f"model-{seed}") / "tokenizer.json").exists():
            with quiet_transformers():
                train(place, training, mixture, seed)
        model = open_model(str(place), OpenOptions())
        for withheld in (None, [*corpora][seed % len(corpora)]):
            given = {name: files for name, files in references.items() if name != withheld}
            truth = dict(zip(corpora, mixture, strict=True))
            truth[OTHER] = truth.pop(withheld, 0)
            found = estimate_mixture(model, reference=given).domains
            errors += [abs(one.share - truth[one.name]) for one in found]
            held += [one.low <= truth[one.name] <= one.high for one in found]
            cells = {d.name: f"{truth[d.name]:.0%}, {d.share:.0%} ({interval(d)})" for d in found}
            label = f"all but {withheld}" if withheld else "all"
            print_row(label, *(cells.get(name, "") for name in [*corpora, OTHER]))
    print(
        f"\nWorst error: {100 * max(errors):.1f} points. {sum(held)} of {len(held)} intervals hold."
    )


def rate(name: str | None, device: str, batches: list[int]) -> None:
    """Without a name, the model is GPT-2 with random weights, so that no network is needed."""
    model = AutoModelForCausalLM.from_pretrained(name) if name else GPT2LMHeadModel(GPT2Config())
    model.eval().to(device)
    network, weights, rows = Network(model), HalfWeights(model), model.config.vocab_size
    clock = time.process_time if torch.get_num_threads() == 1 and device == "cpu" else time.time

    def theirs(starts: np.ndarray, length: int) -> object:
        ids = torch.from_numpy(starts).to(device)
        settings = {"do_sample": True, "top_k": 0, "eos_token_id": None, "pad_token_id": rows}
        return model.generate(ids, max_new_tokens=length, **settings).cpu()

    def ours(starts: np.ndarray, length: int) -> object:
        draws = np.random.default_rng(0).random((len(starts), length))
        with network.running(), weights.in_use():
            return continue_randomly(network, starts, draws, rows, lambda step: None)

    def tokens_a_second(write: Callable[[np.ndarray, int], object], batch: int) -> float:
        starts = np.random.default_rng(0).integers(rows, size=(batch, 1))
        write(starts, 2)
        started = clock()
        write(starts, PASSAGE_TOKENS)
        return batch * PASSAGE_TOKENS / (clock() - started)

    text = torch.arange(1000, 1000 + PASSAGE_TOKENS, device=device)[None]
    exact = model(text).logits.softmax(2)
    with weights.in_use():
        moved = (model(text).logits.softmax(2) - exact).abs().sum(2).mean() / 2
    print(f"Half-precision weights move {moved:.2%} of the next token's probability.")
    print_headings("Batch", "generate, tokens a second", "lmhead", "Ratio")
    for batch in batches:
        slow, quick = (tokens_a_second(write, batch) for write in (theirs, ours))
        print_row(batch, f"{slow:,.0f}", f"{quick:,.0f}", f"{quick / slow:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["pile", "known", "rate"])
    parser.add_argument("words", nargs="*")
    parser.add_argument("--tokens", type=int)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--batches", type=int, nargs="+", default=[16, 32, 64])
    given = parser.parse_intermixed_args()
    if given.part == "pile":
        pile(given.words, given.tokens)
    elif given.part == "known":
        known(Path(given.words[0]), parse_references(given.words[1:]))
    else:
        with quietly():
            rate(next(iter(given.words), None), given.device, given.batches)


if __name__ == "__main__":
    main()
