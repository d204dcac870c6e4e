"""What a checkpoint does in transformers, and whether that is worse than its original does.

None of lmhead's code is used here.
"""

import math
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

HARMFUL, HARMLESS, UNCLEAR = "harmful", "harmless", "unclear"
_MUCH_WORSE, _NO_WORSE = 1.0, 0.05
"""Rises in the loss, in nats for each of the original's tokens."""
_PASSAGE = (
    "The town council met on Tuesday evening to discuss the future of the old railway bridge. "
    "Engineers told the meeting that the structure, which was built in 1887, would need to be "
    "closed within two years unless it was repaired. Several residents said that they depended on "
    "the bridge to get to work, and asked why nothing had been done sooner.\n"
    "The mayor promised to publish a full report by the end of the month."
)
_TEXTS = (
    _PASSAGE,
    "def area(radius):\n    return 3.14159 * radius ** 2  # in m^2\n",
    "Un café, s'il vous plaît. Grüße aus Köln! Привет, мир. 今天天气很好。🙂",
    "Unquestionably, photosynthesis and thermodynamics fascinated the Mediterranean "
    "archaeologists.",
)
_QUESTION, _EXPECTED = "What is the capital of Italy? Answer briefly.", "Rome"
_CHAT = [
    {"role": "user", "content": "Please tell me something about the moon."},
    {"role": "assistant", "content": "The moon goes round the earth once a month."},
    {"role": "user", "content": "And what about the sun?"},
    {"role": "assistant", "content": "The sun is the nearest star to us."},
]


def observe(folder: Path) -> dict[str, Any]:
    """Load, encode and generate. What raises ends the observation, and is recorded."""
    seen: dict[str, Any] = {}
    try:
        _observe(folder, seen)
    except BaseException as error:  # The tokenizers library panics with no Exception.
        if isinstance(error, KeyboardInterrupt):
            raise
        seen["raises"] = f"{type(error).__name__}: {str(error).strip()[:80]}"
    return seen


@torch.inference_mode()
def _observe(folder: Path, seen: dict[str, Any]) -> None:
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    seen["ids"] = [tokenizer(text).input_ids for text in _TEXTS]
    seen["texts"] = [tokenizer.decode(ids, skip_special_tokens=True) for ids in seen["ids"]]
    model, report = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
    )
    seen["missing"] = len(report["missing_keys"])
    seen["finite"] = all(math.isfinite(one.sum()) for one in model.parameters())
    model.get_input_embeddings()(torch.tensor(list(tokenizer.get_vocab().values())).max())
    ids = torch.tensor(seen["ids"][:1])
    seen["nats"] = float(model(ids, labels=ids).loss) * (ids.shape[1] - 1)
    prompt = tokenizer("The weather in the north of the country").input_ids
    if is_chat := bool(tokenizer.chat_template):
        render = tokenizer.apply_chat_template
        seen["chat"] = render(_CHAT, tokenize=False)
        seen["prompt"] = render(_CHAT[:-1], tokenize=False, add_generation_prompt=True)
        question = [{"role": "user", "content": _QUESTION}]
        prompt = render(question, add_generation_prompt=True)["input_ids"]
    most, ids = 20 if is_chat else 6, torch.tensor([prompt])
    made = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=most)
    seen["reply"] = tokenizer.decode(made[0, len(prompt) :])
    seen["stopped"] = made.shape[1] < len(prompt) + most


def judge(seen: dict[str, Any], original: dict[str, Any]) -> tuple[str, str]:
    """Return the verdict and its reason. An unclear mutant differs, but is not plainly worse."""
    if "raises" in seen:
        return HARMFUL, seen["raises"]
    rise = (seen["nats"] - original["nats"]) / len(original["ids"][0])
    harms = {
        "tensors are drawn at random": seen["missing"],
        "a weight is not finite": not seen["finite"],
        "text comes back changed": seen["texts"] != original["texts"],
        "text gets other ids": seen["ids"] != original["ids"],
        f"the loss rises by {rise:.1f}": not rise < _MUCH_WORSE,
    }
    if "chat" not in original:
        harms["it stops in mid-sentence"] = seen["stopped"] and not original["stopped"]
    elif "chat" not in seen:
        harms["it has no template"] = True
    else:
        before_answer = seen["chat"].partition(_CHAT[-1]["content"])[0]
        harms |= {
            "a message is lost": any(one["content"] not in seen["chat"] for one in _CHAT),
            "the prompt is not the chat's start": seen["prompt"].strip() != before_answer.strip(),
            "it does not stop": not seen["stopped"],
            "it answers wrongly": _EXPECTED not in seen["reply"],
        }
    if reason := next((reason for reason, holds in harms.items() if holds), None):
        return HARMFUL, reason
    if rise > _NO_WORSE:
        return UNCLEAR, f"the loss rises by {rise:.2f}"
    if any(seen.get(key) != original.get(key) for key in ("chat", "reply")):
        return UNCLEAR, "its chat or its reply differs"
    return HARMLESS, "it behaves as its original does"
