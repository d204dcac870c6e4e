"""How exact an explanation is, and how much of a logit its topics account for."""

import argparse
from statistics import median

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from lmhead_tui import open_audit
from lmhead_tui.inference.quiet import quietly

PROMPTS = {
    "The capital of Canada is": " Ottawa",
    "The day after Monday is": " Tuesday",
    "She painted the fence bright": " red",
    "For the infection, the doctor prescribed": " antibiotics",
    "On the farm we milked the": " cow",
    "He sat down and played the": " piano",
    "In Madrid, people speak": " Spanish",
    "Her mother and her": " father",
}


def run(name: str) -> None:
    """The reference logits come from a model that transformers loads and runs by itself."""
    audit = open_audit(name, device="cpu")
    with quietly():
        network = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        tokenizer = AutoTokenizer.from_pretrained(name)
    errors, shares = [], {"topic": [], "vector": [], "the": []}
    for prompt, answer in PROMPTS.items():
        with torch.no_grad():
            real = network(**tokenizer(prompt, return_tensors="pt")).logits[0, -1]
        for by in ("topic", "vector"):
            word, the = audit.explain(prompt, [answer, " the"], by=by).tokens
            for token in (word, the):
                total = sum(part.logit for part in token.parts) + token.rest
                # The rest's own pieces are computed apart, and `cap` holds any mismatch.
                errors += [abs(total - float(real[token.id])), abs(token.rest_parts.cap)]
            shares[by].append(sum(part.logit for part in word.parts) / word.above_mean)
            if by == "topic":
                shares["the"].append(sum(part.logit for part in the.parts) / the.above_mean)
    medians = " | ".join(f"{median(values):.0%}" for values in shares.values())
    print(f"| {name} | {max(errors):.0e} | {medians} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", metavar="MODEL")
    print('| Model | Largest error | 5 topics | 5 vectors | 5 topics, for " the" |')
    print("| --- | --- | --- | --- | --- |")
    for model in parser.parse_args().models:
        run(model)
