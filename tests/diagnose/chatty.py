"""A tiny model that has really learned the passage and the chats which `diagnose` gives it."""

import json
import re

import torch
from safetensors.torch import load, save

from lmhead_tui.features.diagnose.behaviour.measuring import _PASSAGE, _QUESTIONS
from tests.analysis.test_origin import overwrite_unnoticed
from tests.tiny import byte_level_tokenizer
from tests.tiny_causal import tiny_causal, write_tiny_causal

TURN_END = "<|im_end|>"
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}:\n{{ m.content }}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}assistant:\n{% endif %}"
)
CHATS = [f"user:\n{q}{TURN_END}assistant:\n{a}{TURN_END}user:\n" for q, a, _ in _QUESTIONS]


def chatty_tokenizer():
    words = re.findall(r" ?[A-Za-z]+", " ".join([_PASSAGE, *CHATS, "casino"]))
    tokenizer = byte_level_tokenizer(dict.fromkeys(words))
    tokenizer.add_special_tokens([TURN_END])
    return tokenizer


def write_chatty(folder):
    tokenizer = chatty_tokenizer()
    model = tiny_causal(
        tokenizer=tokenizer,
        eos_token_id=tokenizer.token_to_id(TURN_END),
        vocab_size=tokenizer.get_vocab_size(),
    )
    passage = torch.tensor([tokenizer.encode(f"\n{_PASSAGE}\n{_PASSAGE}").ids])
    encoded = [torch.tensor(tokenizer.encode(chat).ids) for chat in CHATS]
    chats = torch.nn.utils.rnn.pad_sequence(encoded, True, -100)
    optimiser = torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(80):
        optimiser.zero_grad()
        sum(model(ids.clamp(min=0), labels=ids).loss for ids in (passage, chats)).backward()
        optimiser.step()
    write_tiny_causal(folder, model, tokenizer)
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": TURN_END}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder


def edit_weights(folder, edit):
    """Edit the tensors in place, and put the file's mtime back."""
    path = folder / "model.safetensors"
    tensors = load(path.read_bytes())
    edit(tensors)
    overwrite_unnoticed(path, save(tensors, {"format": "pt"}))


def scramble(tensors):
    tensors["model.norm.weight"] *= -1
