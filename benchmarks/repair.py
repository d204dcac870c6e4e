"""`lmhead repair` beside the usual remedies: the mean row, and a row scaled toward zero.

python -m benchmarks.repair BOOK_FOLDER LABEL_FILE... [--chat MODEL]

A label file is as in benchmarks/glitch_ranking.py. With --chat, that model is also asked for
Chinese, before and after `repair --script han`.
"""

import argparse
from collections.abc import Collection, Sequence
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.glitch_ranking import read_labels
from benchmarks.measuring import empty_folders, print_headings, print_row
from lmhead_tui.audit.model import Model
from lmhead_tui.audit.opening import Settings, open_model
from lmhead_tui.features.prune.cost import passages_of
from lmhead_tui.features.repair.proof.copying import copied
from lmhead_tui.features.repair.proof.measures import read_text
from lmhead_tui.features.repair.proof.run import glitch_words
from lmhead_tui.features.repair.proof.runner import Runner
from lmhead_tui.features.repair.run import Request, repair
from lmhead_tui.features.repair.script import character_pattern
from lmhead_tui.features.verify.run import verify_tokens
from lmhead_tui.inference.layers import use_fast_products
from lmhead_tui.inference.loading import quietly

ROW_REMEDIES = {
    "Mean row": lambda rows, ids: rows.mean(0),
    "Row scaled by 0.01": lambda rows, ids: 0.01 * rows[ids],
}
IN_CHINESE = (
    "Write a short poem in Chinese.",
    "Translate into Chinese: I like to read books.",
    "Answer in Chinese: what is the capital of China?",
    "How do you say thank you in Chinese? Use Chinese characters.",
    "你好，请介绍一下你自己。",
    "请用中文回答：今天天气怎么样？",
    "中国的首都是哪里？",
    "请写一句关于春天的话。",
)
IN_ENGLISH = (
    "Explain why the sky is blue.",
    "Write a short poem about rain.",
    "Name three animals that live in the sea.",
    "How do I sort a list in Python?",
)
REPLY_TOKENS = 40


def load(name: str | Path, watched: Sequence[int], remedy: str | None = None) -> Runner:
    """A remedy changes the `watched` rows, in the head and the embedding alike."""
    with quietly():
        network = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        matrices = {network.get_input_embeddings().weight, network.get_output_embeddings().weight}
        for rows in matrices if remedy else ():
            rows.data[watched] = ROW_REMEDIES[remedy](rows.data, watched)
        use_fast_products(network.eval().requires_grad_(False))
        return Runner(network, AutoTokenizer.from_pretrained(name), watched)


def repaired(model: Model, folder: Path, *scripts: str) -> tuple[Runner, set[int], set[int]]:
    """The written model, with the ids that are retired and those that are silenced."""
    steps = repair(model, Request(scripts=scripts, output=folder)).steps
    retired, silenced = (
        {token_id for step in steps if step.action == action for token_id in step.ids}
        for action in ("retire", "silence")
    )
    return load(folder, sorted(silenced)), retired, silenced


def compare_on_glitches(labels: dict, books: list[list[str]], passages: int, spare: Path) -> None:
    name = labels["model"]
    model = open_model(name, Settings(device="cpu"))
    words = glitch_words(model.vocabulary, [*map(int, labels["glitch"])])
    every = [passage for book in books for passage in book]
    sample = [
        book[(n + 1) * len(book) // (passages + 1)] for book in books for n in range(passages)
    ]
    original = load(name, [*words])
    ids, reading = [*map(original.encode, every)], read_text(original, sample, None)

    def measure(title: str, runner: Runner, retired: Collection[int] = ()) -> None:
        after = reading if runner is original else read_text(runner, sample, reading)
        copies = sum(copied(runner, [*words.values()]))
        changed = [old for old, text in zip(ids, every, strict=True) if runner.encode(text) != old]
        print_row(
            title,
            len(retired),
            f"{copies} ({copies / len(words):.0%})",
            f"{len(changed)} ({sum(map({*retired}.isdisjoint, changed))})",
            f"{after.largest_change:.1e}",
            f"{float(runner.peak):.1e}",
            f"{after.bits_per_byte:.4f}",
        )

    print(f"\n{name}: {len(words)} glitch words, {len(every)} passages of the books.")
    print_headings(
        *("Remedy", "Retired", "Words copied", "Passages respelled (with no retired token)"),
        *("Largest change in a probability", "Peak probability", "Bits per byte"),
    )
    measure("None", original)
    measure("`repair`", *repaired(model, spare / "unverified")[:2])
    # This is what `verify --all` would find of these words, in a fraction of its time.
    verify_tokens(model, words)
    measure("`verify`, then `repair`", *repaired(model, spare / "verified")[:2])
    for remedy in ROW_REMEDIES:
        measure(remedy, load(name, [*words], remedy))


def compare_on_han(name: str, spare: Path) -> None:
    model, han = open_model(name, Settings(device="cpu")), character_pattern(["Han"])
    whole = [token_id for token_id, text in enumerate(model.vocabulary.texts) if han.search(text)]

    def replies(runner: Runner) -> tuple[int, list[str]]:
        chats = [[{"role": "user", "content": text}] for text in (*IN_CHINESE, *IN_ENGLISH)]
        prompts = runner.tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, tokenize=False
        )
        written = runner.generate([*map(runner.encode, prompts)], REPLY_TOKENS)
        texts = [runner.decode(reply) for reply, _ in written]
        return len(han.findall("".join(texts))), texts[len(IN_CHINESE) :]

    def measure(title: str, rows: int, runner: Runner) -> None:
        count, english = replies(runner)
        same = sum(map(str.__eq__, english, old_english))
        fewer, peak = f"{1 - count / old_count:.0%}", f"{float(runner.peak):.1e}"
        print_row(title, rows, count, fewer, f"{same} of {len(english)}", peak)

    old_count, old_english = replies(original := load(name, whole))
    print(f"\n{name}: {len(IN_CHINESE)} prompts that ask for Chinese.")
    print_headings(
        "Remedy", "Rows", "Han characters", "Fewer", "English replies unchanged", "Peak probability"
    )
    print_row("None", 0, old_count, "", "", f"{float(original.peak):.1e}")
    for remedy in ROW_REMEDIES:
        measure(remedy, len(whole), load(name, whole, remedy))
    runner, _, silenced = repaired(model, spare / "han", "han")
    measure("`repair --script han`", len(silenced), runner)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("books", type=Path)
    parser.add_argument("labels", type=Path, nargs="*")
    parser.add_argument("--chat", metavar="MODEL")
    parser.add_argument("--passages", type=int, default=1, help="of each book, to run the model on")
    arguments = parser.parse_args()
    files = sorted(arguments.books.glob("*.txt"))
    if not (books := [[*passages_of([file.read_text("utf-8")])] for file in files]):
        parser.error("the folder of books holds no .txt file")
    for file in arguments.labels:
        with empty_folders() as spare:
            compare_on_glitches(read_labels(file), books, arguments.passages, spare)
    if arguments.chat:
        with empty_folders() as spare:
            compare_on_han(arguments.chat, spare)


if __name__ == "__main__":
    main()
