"""Tiny whole models with planted glitches, and ways to look at what a repair wrote."""

import json

import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from lmhead_tui.inference.quiet import quietly
from tests.tiny import END, WIDTH, tiny_head, tiny_tokenizer
from tests.tiny_causal import tiny_causal, write_tiny_causal

EMBEDDING, HEAD = "model.embed_tokens.weight", "lm_head.weight"
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {{ m.content }}<|end|>\n{% endfor %}"
    "{{ 'assistant:' if add_generation_prompt }}"
)


def write_source(folder, tokenizer=None, tied=True, edit=None, shard_size="1GB", **config):
    """`edit(embedding, head)` may change rows. `config` goes into tokenizer_config.json."""
    tokenizer = tokenizer or tiny_tokenizer()
    model = tiny_causal(tokenizer=tokenizer, hidden_size=WIDTH, tie_word_embeddings=tied)
    embedding, head = model.model.embed_tokens.weight.data, model.lm_head.weight.data
    embedding[:] = 0.2 * tiny_head(tokenizer, seed=1)
    head[:] = 0.2 * tiny_head(tokenizer)
    if edit:
        edit(embedding, head)
    write_tiny_causal(folder, model, tokenizer, max_shard_size=shard_size)
    config = {"tokenizer_class": "TokenizersBackend", "eos_token": END} | config
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


def read(path):
    return json.loads(path.read_text("utf-8"))


def amend(path, **settings):
    path.write_text(json.dumps(read(path) | settings))


def tensors(folder):
    return {k: v for file in folder.glob("*.safetensors") for k, v in load_file(file).items()}


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*.*")}


def loaded(folder):
    """As its users would load it. Every stored tensor must be used, and none be missing."""
    with quietly():
        model, report = AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True)
        assert not any(report.values()), report
        return model.requires_grad_(False), AutoTokenizer.from_pretrained(folder)


def ids_of(result, action):
    return [i for step in result["steps"] if step["action"] == action for i in step["ids"]]


def left_ids(result):
    return [i for left in result["left"] for i in left["ids"]]


def reasons_for(result, token_id):
    """Why the repair leaves a token as it is."""
    return " ".join(left["reason"] for left in result["left"] if token_id in left["ids"])


def changed_rows(before, after):
    return torch.nonzero((before != after[: len(before)]).any(1)).flatten().tolist()
