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

from benchmarks.glitch_ranking import Labels, read_labels
from benchmarks.measuring import empty_folders, print_headings, print_row
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.prune.cost import passages_of
from lmhead_tui.features.repair.measures import read_text
from lmhead_tui.features.repair.request import Request
from lmhead_tui.features.repair.run import repair
from lmhead_tui.features.repair.script import character_pattern
from lmhead_tui.features.trial.copying import copies
from lmhead_tui.features.trial.version import Version
from lmhead_tui.features.trial.words import own_words
from lmhead_tui.inference.framing import Framing
from lmhead_tui.inference.layers import use_fast_products
from lmhead_tui.inference.local import LocalRunner
from lmhead_tui.inference.quiet import quietly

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


def load(name: str | Path, watched: Sequence[int], remedy: str | None = None) -> Version:
    """A remedy changes the `watched` rows, in the head and the embedding alike."""
    with quietly():
        network = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        matrices = {network.get_input_embeddings().weight, network.get_output_embeddings().weight}
        for rows in matrices if remedy else ():
            rows.data[watched] = ROW_REMEDIES[remedy](rows.data, watched)
        use_fast_products(network.eval().requires_grad_(False))
        runner = LocalRunner(network, Framing.of(AutoTokenizer.from_pretrained(name)))
        return Version(runner, watched=watched)


def repaired(model: AuditState, folder: Path, *scripts: str) -> tuple[Version, set[int], set[int]]:
    """The written model, with the ids that are retired and those that are silenced."""
    steps = repair(model, Request(scripts=scripts, output=folder)).steps
    retired, silenced = (
        {token_id for step in steps if step.action == action for token_id in step.ids}
        for action in ("retire", "silence")
    )
    return load(folder, sorted(silenced)), retired, silenced


def compare_on_glitches(labels: Labels, books: list[list[str]], passages: int, spare: Path) -> None:
    name = labels.model
    model = open_model(name, OpenOptions(device="cpu"))
    words = {word.ids[0]: word.text for word in own_words(model, labels.glitches)}
    every = [passage for book in books for passage in book]
    sample = [
        book[(n + 1) * len(book) // (passages + 1)] for book in books for n in range(passages)
    ]
    original = load(name, [*words])
    ids, reading = [*map(original.runner.encode, every)], read_text(original, sample, None)

    def measure(title: str, version: Version, retired: Collection[int] = ()) -> None:
        after = reading if version is original else read_text(version, sample, reading)
        copied = sum(map(bool, copies(version, [*words.values()])))
        changed = [
            old for old, text in zip(ids, every, strict=True) if version.runner.encode(text) != old
        ]
        print_row(
            title,
            len(retired),
            f"{copied} ({copied / len(words):.0%})",
            f"{len(changed)} ({sum(map({*retired}.isdisjoint, changed))})",
            f"{after.largest_change:.1e}",
            f"{float(version.peak):.1e}",
            f"{after.bits_per_byte:.4f}",
        )

    print(f"\n{name}: {len(words)} glitch words, {len(every)} passages of the books.")
    print_headings(
        *("Remedy", "Retired", "Words copied", "Passages respelled (with no retired token)"),
        *("Largest change in a probability", "Peak probability", "Bits per byte"),
    )
    measure("None", original)
    measure("`repair`", *repaired(model, spare / "repaired")[:2])
    for remedy in ROW_REMEDIES:
        measure(remedy, load(name, [*words], remedy))


def compare_on_han(name: str, spare: Path) -> None:
    model, han = open_model(name, OpenOptions(device="cpu")), character_pattern(["Han"])
    whole = [token_id for token_id, text in enumerate(model.vocabulary.texts) if han.search(text)]

    def replies(version: Version) -> tuple[int, list[str]]:
        runner, asked = version.runner, (*IN_CHINESE, *IN_ENGLISH)
        prompts = [runner.chat([{"role": "user", "content": text}]) for text in asked]
        texts = [runner.decode(reply.ids) for reply in runner.generate(prompts, REPLY_TOKENS)]
        return len(han.findall("".join(texts))), texts[len(IN_CHINESE) :]

    def measure(title: str, rows: int, version: Version) -> None:
        count, english = replies(version)
        same = sum(map(str.__eq__, english, old_english))
        print_row(title, rows, count, f"{1 - count / old_count:.0%}", f"{same} of {len(english)}")

    old_count, old_english = replies(load(name, whole))
    print(f"\n{name}: {len(IN_CHINESE)} prompts that ask for Chinese.")
    print_headings("Remedy", "Rows", "Han characters", "Fewer", "English replies unchanged")
    print_row("None", 0, old_count, "", "")
    for remedy in ROW_REMEDIES:
        measure(remedy, len(whole), load(name, whole, remedy))
    version, _, silenced = repaired(model, spare / "han", "han")
    measure("`repair --script han`", len(silenced), version)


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
