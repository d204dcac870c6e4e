"""Real causal architectures, a few kilobytes each, with tests/tiny.py's tokenizer."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from lmhead_tui.inference.quiet import quietly
from tests.tiny import END, PADDING_ROWS, UNTRAINED, id_of, tiny_tokenizer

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


def tiny_parrot():
    """A model that predicts the token it was last given, unless that is one of UNTRAINED.

    Its layers add nothing, and its head is its embedding. So it passes only the prompts that end
    in the token asked about.
    """
    tokenizer = tiny_tokenizer()
    model = tiny_causal(tokenizer=tokenizer, num_hidden_layers=1, tie_word_embeddings=False)
    layer, head = model.model.layers[0], model.lm_head.weight.data
    layer.self_attn.o_proj.weight.data.zero_()
    layer.mlp.down_proj.weight.data.zero_()
    head[:] = 4 * torch.nn.functional.normalize(model.model.embed_tokens.weight.data)
    head[[id_of(word, tokenizer) for word in UNTRAINED]] = 0
    head[-PADDING_ROWS:] = 0
    return model
