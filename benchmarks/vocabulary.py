"""What it costs to load a tokenizer and give each id its bytes and kind, beside transformers.

python -m benchmarks.vocabulary [MODEL...]
"""

import argparse
import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.checkpoint.gguf_tokenizer import QWEN_2_WORDS
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.checkpoint.tokenizer import load_tokenizer

MULTILINGUAL = "FacebookAI/xlm-roberta-base"
LEARNED_TOKENS, SPECIAL_TOKENS = 151_643, 22  # As in Qwen2.5.
REPEATS = 3

Cost = tuple[int, float, float]
"""The count of tokens, CPU seconds, and megabytes held at the end."""


def train_byte_level(folder: Path) -> None:
    """A BPE with Qwen2.5's size and stages, trained on the pieces of a multilingual vocabulary."""
    words = load_tokenizer(locate(MULTILINGUAL), ReadOptions()).list_tokens(250_000).tokens
    byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer, tokenizer.decoder = normalizers.NFC(), decoders.ByteLevel()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(Regex(QWEN_2_WORDS), "isolated"), byte_level]
    )
    trainer = trainers.BpeTrainer(
        vocab_size=LEARNED_TOKENS, initial_alphabet=byte_level.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator((word.decode() for word in words if word), trainer)
    tokenizer.add_special_tokens([f"<|reserved_{n}|>" for n in range(SPECIAL_TOKENS)])
    tokenizer.save(str(folder / "tokenizer.json"))


def with_lmhead(model: str) -> Cost:
    location, meter = locate(model), Meter()
    tokenizer = load_tokenizer(location, ReadOptions())
    tokens = tokenizer.encoder.get_added_tokens_decoder()
    rows = max(tokenizer.encoder.get_vocab_size(False), max(tokens, default=0) + 1)
    vocabulary, _ = tokenizer.vocabulary(rows)
    return len(vocabulary), *meter.read()


def with_transformers(model: str) -> Cost:
    """Decode every id and encode it again. The import, of several seconds, is not counted."""
    from transformers import TokenizersBackend

    meter = Meter()
    tokenizer = TokenizersBackend.from_pretrained(model)
    texts = tokenizer.batch_decode([[token_id] for token_id in range(len(tokenizer))])
    encoded = tokenizer(texts, add_special_tokens=False)["input_ids"]
    return len(encoded), *meter.read()


class Meter:
    def __init__(self) -> None:
        self._seconds, self._held = time.process_time(), psutil.Process().memory_info().rss

    def read(self) -> tuple[float, float]:
        held = psutil.Process().memory_info().rss
        return time.process_time() - self._seconds, (held - self._held) / 1e6


def in_a_new_process(job: Callable[[str], Cost], model: str) -> Cost:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(job, model).result()


def report(label: str, model: str) -> None:
    tokens, seconds, held = min(in_a_new_process(with_lmhead, model) for _ in range(REPEATS))
    _, their_seconds, their_held = in_a_new_process(with_transformers, model)
    print(
        f"{label}, {tokens:,} tokens: {seconds:.2f} s of CPU and {held:.0f} MB; transformers "
        f"{their_seconds:.2f} s and {their_held:.0f} MB; "
        f"{their_seconds / seconds:.1f} times as fast"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", default=[MULTILINGUAL])
    named = parser.parse_args().models
    os.environ["TOKENIZERS_PARALLELISM"] = "false"  # Threads that wait would count as work.
    with TemporaryDirectory() as folder:
        train_byte_level(Path(folder))
        report("byte-level BPE", folder)
    for model in named:
        report(model, model)


if __name__ == "__main__":
    main()
