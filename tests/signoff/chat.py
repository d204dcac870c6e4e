"""The tiny model as a chat model, sound or with a fault."""

import json

from tests import tiny

TURN_END = "<|im_end|>"
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}assistant\n{% endif %}"
)


def chat_tokenizer():
    tokenizer = tiny.tiny_tokenizer()
    tokenizer.add_special_tokens([TURN_END, "<|spare|>"])
    return tokenizer


END, TURN, SPARE = (
    tiny.id_of(text, chat_tokenizer()) for text in (tiny.END, TURN_END, "<|spare|>")
)


def write_chat_model(folder, stops=(END, TURN)):
    tiny.write_tiny_model(folder, tokenizer=chat_tokenizer())
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    set_stops(folder, stops)
    return folder


def set_stops(folder, stops):
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": list(stops)}))
