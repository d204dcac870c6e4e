"""`lmhead scan` beside tokenising everything, on English text, and its memory.

python -m benchmarks.scanning TEXT_FOLDER [MODEL...] [--repeats N] [--memory]

The folder's .txt files are scanned as plain text, as JSON Lines with a paragraph a record, and as
chats of two paragraphs. Both sides use the same reader and the same chat template.
Each repeat gets a new Finder, so that no word is remembered from the last.
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import islice, repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from tokenizers import Tokenizer

from benchmarks.measuring import print_headings, print_row, run_module
from lmhead_tui.audit.model_text import ChatRenderer, encoder_of
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.features.scan.occurrences import Finder
from lmhead_tui.features.scan.run import sought_tokens
from lmhead_tui.progress import silent
from lmhead_tui.reading.data import DataFile, Passage

MODELS = [
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "FacebookAI/xlm-roberta-base",
]
FLAGGED = [" murder", " kill", " drink", " hell"]
"""Sought as well, so that there is something to find in any English text."""
WHOLE = range(2**62)
Result = TypeVar("Result")


def timed(work: Callable[[], Result]) -> tuple[Result, float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    return work(), time.perf_counter() - wall, time.process_time() - cpu


def tokenise_everything(encoder: Tokenizer, file: DataFile, wanted: set[int]) -> Counter[int]:
    """As `scan` would with no search: the same reader, and large batches for every core."""
    counts: Counter[int] = Counter()
    passages = (
        one
        for item in file.passages()
        for one in ([item[:2]] if isinstance(item, Passage) else zip(item.parts, repeat(WHOLE)))
    )
    while batch := list(islice(passages, 1024)):
        encodings = encoder.encode_batch([text for text, _ in batch], add_special_tokens=False)
        for (_, core), encoding in zip(batch, encodings, strict=True):
            if not wanted.isdisjoint(ids := encoding.ids):
                pairs = zip(ids, encoding.offsets, strict=True)
                counts.update(i for i, (start, _) in pairs if i in wanted and start in core)
    return counts


def compare(name: str, paths: list[Path], repeats: int) -> None:
    model = open_model(name, OpenOptions(device="cpu"))
    encoder = encoder_of(model, silent)
    flagged = [encoder.encode(word, add_special_tokens=False).ids for word in FLAGGED]
    wanted = {*sought_tokens(model, [], silent), *(ids[0] for ids in flagged if len(ids) == 1)}
    render = ChatRenderer(model.origin)
    for path in paths:
        file = partial(DataFile, str(path), render)
        slow, fast = [], []
        for _ in range(repeats):
            expected, *times = timed(lambda: tokenise_everything(encoder, file(), wanted))  # noqa: B023
            slow.append(times)
            finder, setup, _ = timed(lambda: Finder(encoder, model.vocabulary, wanted))
            (found, _), *times = timed(lambda: finder.find(file().passages(), 20))  # noqa: B023
            fast.append(times)
        (slow_wall, slow_cpu), (wall, cpu) = min(slow), min(fast)
        megabytes = path.stat().st_size / 1e6
        print_row(
            name,
            path.name,
            len(wanted),
            expected.total(),
            "same" if {i: one.count for i, one in found.items()} == expected else "DIFFERENT",
            f"{setup:.2f}",
            f"{megabytes / slow_wall:.1f}",
            f"{megabytes / wall:.0f}",
            f"{slow_wall / wall:.1f}",
            f"{slow_cpu / cpu:.1f}",
        )


def print_memory(name: str, records: Path) -> None:
    print_headings("JSON Lines, MB", "Whole command, s", "Peak memory, MB")
    larger = records.with_name("larger.jsonl")
    for megabytes in (20, 1000):
        with larger.open("wb") as file:
            content = records.read_bytes()
            file.writelines([content] * -(-megabytes * 10**6 // len(content)))
        run = run_module("lmhead_tui", "scan", name, larger, "--json")
        print_row(
            f"{larger.stat().st_size / 1e6:.0f}", f"{run.seconds:.1f}", f"{run.megabytes:.0f}"
        )


def chat_line(question: str, answer: str) -> str:
    turns = [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    return json.dumps({"messages": turns}) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--repeats", type=int, default=3, help="the best of N runs is reported")
    parser.add_argument("--memory", action="store_true", help="also scan 20 MB and 1 GB")
    arguments = parser.parse_args()
    text = "".join(path.read_text("utf-8") for path in sorted(arguments.folder.glob("*.txt")))
    with TemporaryDirectory() as folder:
        plain, records = Path(folder, "text.txt"), Path(folder, "text.jsonl")
        plain.write_text(text, "utf-8")
        paragraphs = [*filter(str.strip, text.split("\n\n"))]
        records.write_text("".join(json.dumps({"text": one}) + "\n" for one in paragraphs))
        chats = Path(folder, "chats.jsonl")
        chats.write_text("".join(map(chat_line, paragraphs[::2], paragraphs[1::2])))
        if arguments.memory:  # First, since a child process inherits this one's peak.
            run_module("lmhead_tui", "scan", arguments.models[0], records, "--json")
            print_memory(arguments.models[0], records)
        print_headings(
            *("Model", "File", "Sought", "Found", "Counts", "Setup, s"),
            *("Everything, MB/s", "Scan, MB/s", "Ratio", "Ratio in CPU time"),
        )
        for name in arguments.models:
            compare(name, [plain, records, chats], arguments.repeats)


if __name__ == "__main__":
    main()
