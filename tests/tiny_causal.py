"""Real causal architectures, a few kilobytes each, with tests/tiny.py's tokenizer."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from lmhead_tui.inference.loading import quietly
from tests.tiny import END, PADDING_ROWS, tiny_tokenizer

SMALL = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 512,
}


def tiny_causal(family="llama", tokenizer=None, seed=0, **settings):
    """A randomly initialised model of a transformers `model_type`, with padding rows."""
    tokenizer = tokenizer or tiny_tokenizer()
    end = tokenizer.token_to_id(END)
    ids = {"bos_token_id": end, "eos_token_id": end, "pad_token_id": None}
    sizes = {"vocab_size": tokenizer.get_vocab_size() + PADDING_ROWS, **SMALL}
    with quietly(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        config = AutoConfig.for_model(family, **sizes | ids | settings)
        return AutoModelForCausalLM.from_config(config).eval()


def write_tiny_causal(folder, model=None, tokenizer=None, **saving):
    """A folder with a whole model, as `save_pretrained(folder, **saving)` leaves it."""
    tokenizer = tokenizer or tiny_tokenizer()
    with quietly():
        (model or tiny_causal(tokenizer=tokenizer)).save_pretrained(folder, **saving)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder
