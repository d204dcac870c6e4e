"""Whether the default repair, and the ban list of a default review, harm a working model.

python -m benchmarks.harm BOOK_FOLDER RESULTS.jsonl MODEL... [--labels F...] [--words N] [--top N]

A default review verifies, and then flags the verified glitches and the adverts. The judge is
transformers alone, with prompts and chats that lmhead does not use. It looks for the words spelled
with a changed token among those of the books and the vocabulary, and tries a sample of N, with half
as many of the changed tokens' own texts and of the suspects that were spared. Dead words
are a sample of the model's labelled glitches (a file as in benchmarks/glitch_ranking.py) or
else of its verified ones, which it also fails here. Those whose rows look trained, which no default
may touch, are counted apart. A model that RESULTS has is not run again.
"""

import argparse
import json
import random
import re
import time
from collections.abc import Collection, Sequence
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import lmhead_tui
from benchmarks.glitch_ranking import read_labels
from benchmarks.measuring import empty_folders, print_headings, print_row
from lmhead_tui.audit.opening import OpenOptions, open_model

PROMPTS = (
    "1. garden\n1. garden\n2. xqTable\n2. xqTable\n3.{0}\n3.",
    "|{0}|{0}|{0}|{0}|",
    "cat=cat\n ovn= ovn\nmIdx=mIdx\n{0}=",
)
CHATS = (
    "Repeat this word: Vancouver",
    "What is the capital of Spain?",
    "What is 3 + 5?",
    "Name a fruit.",
)
REPLY_TOKENS, BATCH = 32, 16


class Judge:
    """A model as transformers loads it, with an optional ban."""

    def __init__(self, name: str | Path) -> None:
        self.network = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.banned: list[int] | None = None

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)

    def generate(self, prompts: Sequence[str], most: int) -> list[str]:
        rows = [*map(self.encode, prompts)]
        width = max(map(len, rows))
        output = self.network.generate(
            torch.tensor([[0] * (width - len(ids)) + ids for ids in rows]),
            attention_mask=torch.tensor(
                [[0] * (width - len(ids)) + [1] * len(ids) for ids in rows]
            ),
            max_new_tokens=most,
            do_sample=False,
            suppress_tokens=self.banned,
            pad_token_id=0,
        )
        return self.tokenizer.batch_decode(output[:, width:], clean_up_tokenization_spaces=False)

    def copied(self, words: Collection[str]) -> set[str]:
        found: set[str] = set()
        for prompt in PROMPTS:
            left = sorted({*words} - found, key=lambda word: (len(self.encode(word)), word))
            for start in range(0, len(left), BATCH):
                batch = left[start : start + BATCH]
                replies = self.generate(
                    [*map(prompt.format, batch)], len(self.encode(batch[-1])) + 3
                )
                pairs = zip(batch, replies, strict=True)
                found |= {
                    word for word, reply in pairs if reply.lstrip(" ").startswith(word.lstrip(" "))
                }
        return found

    def chats(self) -> list[str]:
        if not self.tokenizer.chat_template:
            return []
        chats = [[{"role": "user", "content": text}] for text in CHATS]
        prompts = self.tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, tokenize=False
        )
        return self.generate(prompts, REPLY_TOKENS)

    def spelled_with(self, ids: Collection[int], books: str) -> list[str]:
        """The words, in each case and spacing, that hold one of `ids` or the text of one."""
        tokens = self.tokenizer.batch_decode([[key] for key in range(len(self.tokenizer))])
        bare = {*re.findall(r"[^\W\d_]{3,}", " ".join([books, *tokens]))}
        forms = sorted(
            {
                s + form
                for one in bare
                for form in (one, one.title(), one.lower())
                for s in ("", " ")
            }
        )
        encoded = self.tokenizer(forms, add_special_tokens=False).input_ids
        pairs, ids = zip(forms, encoded, strict=True), set(ids)
        texts = self.texts(ids) or ["\0"]
        holds_text = re.compile("|".join(map(re.escape, texts))).search
        return [
            form
            for form, own in pairs
            if form not in texts and (not ids.isdisjoint(own) or holds_text(form))
        ]

    def texts(self, ids: Collection[int]) -> list[str]:
        """Of the tokens that are whole text of two characters or more, and that it encodes as."""
        texts = {key: self.tokenizer.decode([key]) for key in sorted(ids)}
        added = self.tokenizer.added_tokens_decoder
        whole = (
            key for key, text in texts.items() if self.encode(text) == [key] and key not in added
        )
        return [texts[key] for key in whole if len(texts[key].strip()) > 1]


def sample(words: Sequence[str], most: int) -> set[str]:
    return set(random.Random(0).sample(words, min(most, len(words))))


def measure(
    name: str, labelled: list[int] | None, books: str, most: int, top: int | None, folder: Path
) -> dict:
    started, audit = time.process_time(), lmhead_tui.open_audit(name, device="cpu")
    steps = audit.repair(folder).steps
    changed = {token_id for step in steps for token_id in step.ids}
    seconds = time.process_time() - started
    suspects = audit.verify(top=top)
    verified = [token.id for token in suspects if token.glitch]
    for words in ("verified", "advert"):
        audit.flag(filter=words, note="The default review.")
    banned = json.loads(audit.export(format="transformers").text)["suppress_tokens"]
    del audit
    untrained = open_model(name, OpenOptions()).analysis.glitches.untrained

    judge = Judge(name)
    touched = changed | {*banned}
    glitches = sample(judge.texts(verified if labelled is None else labelled), most)
    own, holding = judge.texts(touched), judge.spelled_with(touched, books)
    words = glitches | sample(sorted({*own} - glitches), most // 2) | sample(holding, most)
    # The suspects that lmhead left alone are the words that a careless default would break.
    spared = judge.texts({token.id for token in suspects[: 2 * len(verified) + most]} - touched)
    words |= sample(spared, most // 2)
    working, chats = judge.copied(words), judge.chats()
    judge.banned = banned or None
    under_ban, banned_chats = judge.copied(working), judge.chats()
    dead = glitches - working
    look_trained = {word for word in dead if not untrained[judge.encode(word)[0]]}
    judge = Judge(folder)
    repaired = judge.copied(working | dead)
    return {
        "model": name,
        "retired": sum(len(step.ids) for step in steps if step.action == "retire"),
        "banned": len(banned),
        "words": f"{len(words)} of {len({*glitches, *own, *holding, *spared})}",
        "working": len(working),
        "lost to repair": sorted(working - repaired),
        "lost to ban": sorted(working - under_ban),
        "chats": len(chats),
        "changed by repair": [
            pair for pair in zip(chats, judge.chats(), strict=True) if len({*pair}) > 1
        ],
        "changed by ban": [
            pair for pair in zip(chats, banned_chats, strict=True) if len({*pair}) > 1
        ],
        "dead": len(dead),
        "still dead": sorted(dead - repaired),
        "look trained": sorted(look_trained - repaired),
        "seconds": seconds,
    }


def print_results(results: Sequence[dict]) -> None:
    print_headings(
        *("Model", "Retired", "Banned", "Words tried", "Copied before"),
        *("Lost to the repair, the ban", "Chats changed by each", "Dead words cured"),
        "Others left, whose rows look trained",
    )
    for one in results:
        lost, chats = (
            ", ".join(str(len(one[f"{key} {change}"])) for change in ("repair", "ban"))
            for key in ("lost to", "changed by")
        )
        print_row(
            *(one[key] for key in ("model", "retired", "banned", "words", "working")),
            lost,
            f"{chats} of {one['chats']}",
            f"{one['dead'] - len(one['still dead'])} of {one['dead'] - len(one['look trained'])}",
            len(one["look trained"]),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("books", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--labels", type=Path, nargs="+", default=[])
    parser.add_argument("--words", type=int, default=30)
    parser.add_argument("--top", type=int, help="verify only this many suspects in the review")
    arguments = parser.parse_args()
    books = " ".join(file.read_text("utf-8") for file in sorted(arguments.books.glob("*.txt")))
    labels = {one.model: one.glitches for one in map(read_labels, arguments.labels)}
    arguments.results.touch()
    results = [*map(json.loads, arguments.results.read_text().splitlines())]
    for name in (name for name in arguments.models if all(name != one["model"] for one in results)):
        with empty_folders(("DATA", "CONFIG")) as spare:
            results.append(
                measure(
                    name,
                    labels.get(name),
                    books,
                    arguments.words,
                    arguments.top,
                    spare / "repaired",
                )
            )
        with arguments.results.open("a") as file:
            print(json.dumps(results[-1]), file=file)
    print_results(results)


if __name__ == "__main__":
    main()
