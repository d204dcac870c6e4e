"""Write a model folder of any shape, with no download: a bf16 head and a tokenizer of its size.

python -m benchmarks.generated FOLDER ROWS WIDTH [--untied]
"""

import argparse
import json
import random
from collections.abc import Iterator
from pathlib import Path

import torch
from safetensors.torch import save_file
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from lmhead_tui.checkpoint.tokenizer.byte_level import QWEN_2_WORDS

PADDING_ROWS, SPECIAL_TOKENS = 271, 22  # As in Qwen2.5.
# Each alphabet with its share of the words and their greatest length.
ALPHABETS = (
    ("eeettaaooiinnsshrdlcumwfgypbvk", 0.7, 10),
    ("оеаинтсрвлкмдпуяыьгзб", 0.12, 8),
    ("".join(map(chr, range(0x4E00, 0x5A00))), 0.18, 3),
)


def words(count: int) -> Iterator[str]:
    draw = random.Random(0)
    for letters, share, longest in ALPHABETS:
        for _ in range(int(share * count)):
            word = "".join(draw.choices(letters, k=draw.randint(2, longest)))
            yield draw.choice(["", " ", " "]) + draw.choice([word, word, word.title()])


def write_tokenizer(folder: Path, tokens: int) -> None:
    """A byte-level BPE with Qwen2.5's stages, trained on random words."""
    byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer, tokenizer.decoder = normalizers.NFC(), decoders.ByteLevel()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(Regex(QWEN_2_WORDS), "isolated"), byte_level]
    )
    trainer = trainers.BpeTrainer(
        vocab_size=tokens - SPECIAL_TOKENS,
        initial_alphabet=byte_level.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(words(tokens), trainer)
    tokenizer.add_special_tokens([f"<|reserved_{n}|>" for n in range(SPECIAL_TOKENS)])
    assert tokenizer.get_vocab_size() == tokens
    tokenizer.save(str(folder / "tokenizer.json"))


def head(rows: int, width: int, seed: int) -> torch.Tensor:
    """Like a trained one: a large mean, a falling spectrum, and padding rows that huddle."""
    torch.manual_seed(seed)
    basis = torch.linalg.qr(torch.randn(width, width)).Q
    mixing = 0.1 * torch.arange(1, width + 1)[:, None] ** -0.3 * basis
    mean, matrix = 0.015 * torch.randn(width), torch.empty(rows, width, dtype=torch.bfloat16)
    for block in matrix.split(8192):
        block[:] = torch.randn(block.shape) @ mixing + mean
    matrix[-PADDING_ROWS:] = 0.01 * torch.randn(width) + 1e-3 * torch.randn(PADDING_ROWS, width)
    return matrix


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", type=int)
    parser.add_argument("width", type=int)
    parser.add_argument("--untied", action="store_true", help="with an embedding of its own")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    write_tokenizer(given.folder, given.rows - PADDING_ROWS)
    names = ["lm_head.weight", *["model.embed_tokens.weight"] * given.untied]
    tensors = {name: head(given.rows, given.width, seed) for seed, name in enumerate(names)}
    save_file(tensors, given.folder / "model.safetensors")
    (given.folder / "config.json").write_text(json.dumps({"tie_word_embeddings": not given.untied}))


if __name__ == "__main__":
    main()
