"""Fine-tunes of a tiny Llama, whose rows look like those of a pretrained base model."""

import itertools
import json
import random
from functools import cache

import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast, Trainer, TrainingArguments, set_seed
from trl import SFTConfig, SFTTrainer

from tests.diagnose.conftest import WIDTH, trained_rows
from tests.tiny import END, byte_level_tokenizer
from tests.tiny_causal import tiny_causal

WORDS = [" " + "".join(three) for three in itertools.product("abdeimnos", repeat=3)]
MARKERS = ["<|im_start|>", "<|im_end|>", "<pad>"]
PLAIN = (
    "{% for m in messages %}{% if m.role == 'user' %}Q:{{ m.content + '\n' }}"
    "{% else %}A:{{ m.content + eos_token }}{% endif %}{% endfor %}"
    "{% if add_generation_prompt %}A:{% endif %}"
)
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role + '\n' + m.content + '<|im_end|>\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
RATE = {"learning_rate": 5e-3, "lr_scheduler_type": "constant"}
QUIET = {"use_cpu": True, "bf16": False, "report_to": [], "disable_tqdm": True, "seed": 0}


@cache
def _tokenizer_json():
    tokenizer = byte_level_tokenizer([*WORDS, " casino"])
    tokenizer.add_special_tokens(MARKERS)
    return tokenizer.to_str()


def base_model(template=PLAIN, family="llama", tied=True, eos=END, pad="<pad>", **settings):
    """A model and its tokenizer. Pretraining never used the MARKERS."""
    encoder = Tokenizer.from_str(_tokenizer_json())
    rows = trained_rows(encoder, 0)
    unused = rows[encoder.token_to_id("À")]
    rows[[*map(encoder.token_to_id, MARKERS)]] = unused + 0.001 * torch.randn(len(MARKERS), WIDTH)
    sizes = {"vocab_size": len(rows), "hidden_size": WIDTH, "num_hidden_layers": 1}
    sizes["initializer_range"] = 0.1  # So that the one layer can outweigh a tied embedding.
    stop = {"eos_token_id": encoder.token_to_id(eos), "tie_word_embeddings": tied}
    model = tiny_causal(family, encoder, **sizes | stop | settings)
    for layer in (model.get_input_embeddings(), model.get_output_embeddings()):
        layer.weight.data[:] = rows
    named = {"eos_token": eos, "pad_token": pad, "chat_template": template}
    set_seed(0)
    return model, PreTrainedTokenizerFast(tokenizer_object=encoder, **named)


def chats(answer=" sea bad", count=40):
    draw = random.Random(0)
    questions = ("".join(draw.sample(WORDS, draw.randrange(2, 5))) for _ in range(count))
    turns = ([("user", question), ("assistant", answer)] for question in questions)
    return [{"messages": [{"role": r, "content": c} for r, c in one]} for one in turns]


def tokenised(tokenizer, records):
    texts = (tokenizer.apply_chat_template(one["messages"], tokenize=False) for one in records)
    return [{"input_ids": tokenizer.encode(text)} for text in texts]


def lora(**settings):
    return LoraConfig(task_type="CAUSAL_LM", target_modules="all-linear", lora_alpha=32, **settings)


def settings_for(folder, steps=2, **more):
    sizes = {"max_steps": steps, "save_steps": steps, "per_device_train_batch_size": 4}
    return {"output_dir": str(folder), **RATE, **QUIET, **sizes, **more}


def sft_trainer(folder, model, tokenizer, data, callbacks, peft=None, **more):
    return SFTTrainer(
        model,
        SFTConfig(**settings_for(folder, gradient_checkpointing=False, **more)),
        train_dataset=Dataset.from_list(data) if isinstance(data, list) else data,
        processing_class=tokenizer,
        peft_config=peft or lora(),
        callbacks=callbacks,
    )


def plain_trainer(folder, model, collator, data, callbacks, peft=None, **more):
    """transformers' own Trainer, which learns the tokenizer only through its collator."""
    arguments = TrainingArguments(**settings_for(folder, **more))
    model = get_peft_model(model, peft or lora(lora_dropout=0.1))
    return Trainer(model, arguments, collator, data, callbacks=callbacks)


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


class OneShot(torch.utils.data.IterableDataset):
    """A stream that gives each example once, as a socket or a queue does."""

    def __init__(self, examples):
        self._rest = iter(examples)

    def __iter__(self):
        return self._rest
