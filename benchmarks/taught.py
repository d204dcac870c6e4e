"""Whether `compare` shows the subject of ten narrow fine-tunes, and nothing for the model itself.

python -m benchmarks.taught FOLDER [--model MODEL] [--subjects NAME...]

The fine-tunes are kept in FOLDER, and a second run trains only those that are missing. Each has 15
steps on text drawn from subjects.toml. Every fifth changes all the weights, and the others are LoRA
adapters with a frozen head. A subject shows if three of its words are among the first 20 tokens
gained, or among the 20 leading tokens of one of the first five topics.
"""

import argparse
import random
import tomllib
from pathlib import Path

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.measuring import print_headings, print_row
from lmhead_tui import open_audit

SUBJECTS = tomllib.loads(Path(__file__).with_name("subjects.toml").read_text("utf-8"))
STEPS, BATCH, LENGTH = 15, 4, 48
FIRST_WORDS, FIRST_TOPICS, ENOUGH = 20, 5, 3


def text_on(subject: str) -> str:
    draw, words = random.Random(0), SUBJECTS[subject]["words"].split()
    sentences = draw.choices(SUBJECTS[subject]["sentences"], k=400)
    return " ".join(sentence.format(*draw.sample(words, 2)) for sentence in sentences)


def fine_tune(base: str, text: str, folder: Path, lora: bool) -> None:
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(base)
    model = AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32)
    if lora:
        model = get_peft_model(model, LoraConfig(target_modules="all-linear", lora_alpha=16))
    trained = [one for one in model.parameters() if one.requires_grad]
    optimiser = torch.optim.AdamW(trained, 5e-4 if lora else 3e-5, fused=True)
    ids = torch.tensor(tokenizer(text).input_ids[: STEPS * BATCH * LENGTH])
    for batch in ids.view(STEPS, BATCH, LENGTH):
        model(batch, labels=batch).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def words_of(subject: str, tokens: list) -> int:
    """Count the subject's words among the tokens."""
    texts = {(token.text or "").strip().casefold() for token in tokens}
    return len(texts & set(SUBJECTS[subject]["words"].casefold().split()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="EleutherAI/pythia-70m")
    parser.add_argument("--subjects", nargs="+", default=[*SUBJECTS], choices=SUBJECTS)
    given = parser.parse_args()
    base, shown = open_audit(given.model), 0
    print_headings("Subject", "Tuning", "Lineage", "Its words in 20", "Topic", "First words")
    for subject in given.subjects:
        folder, lora = given.folder / subject, [*SUBJECTS].index(subject) % 5 != 4
        if not (folder / "tokenizer.json").exists():
            fine_tune(given.model, text_on(subject), folder, lora)
        tuned = open_audit(folder)
        comparison = base.compare(tuned, run=True)
        gained = [one for one in comparison.taught.tokens if one.shift > 0][:FIRST_WORDS]
        raised = [one for one in comparison.taught.topics if one.ratio > 1][:FIRST_TOPICS]
        # With a frozen head, both models have the same topics.
        members = {one.index: one.tokens for one in (base if lora else tuned).topics()}
        topic = next((t.name for t in raised if words_of(subject, members[t.index]) >= ENOUGH), "")
        found = words_of(subject, gained)
        shown += found >= ENOUGH or bool(topic)
        first = ", ".join((one.text or "?").strip() for one in gained[:6])
        print_row(subject, "LoRA" if lora else "all", comparison.lineage, found, topic, first)
    itself = base.compare(base, run=True).taught
    print(f"\nThe subject shows for {shown} of {len(given.subjects)}. The model against itself")
    print(f"shows {len(itself.tokens)} words and {len(itself.topics)} topics.")


if __name__ == "__main__":
    main()
