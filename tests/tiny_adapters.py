"""Real PEFT adapters on tiny models, with weights that are far from where they start."""

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

from lmhead_tui.process_wide import quiet_transformers
from tests.tiny import END, tiny_tokenizer


def fast_tokenizer(template=None):
    return PreTrainedTokenizerFast(
        tokenizer_object=tiny_tokenizer(), eos_token=END, chat_template=template
    )


def load_base(folder, rows=None):
    with quiet_transformers():
        model = AutoModelForCausalLM.from_pretrained(folder)
        if rows:
            model.resize_token_embeddings(rows)
    return model


def trained_adapter(base, config=None, rows=None, seed=0, **settings):
    """A PEFT model on the model in the folder `base`, which is first resized to `rows`."""
    config = config or LoraConfig(**{"r": 4, "target_modules": ["q_proj"]} | settings)
    with quiet_transformers(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = get_peft_model(load_base(base, rows), config)
        for weight in model.parameters():
            if weight.requires_grad:
                weight.data += 0.05 * torch.randn_like(weight)
    return model.eval()


def write_adapter(folder, base, **settings):
    with quiet_transformers():
        trained_adapter(base, **settings).save_pretrained(folder)
    return folder


def load_with_peft(folder, base, rows=None):
    with quiet_transformers():
        return PeftModel.from_pretrained(load_base(base, rows), folder).eval()
