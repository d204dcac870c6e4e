"""Chat templates in the shapes that the well-known families use."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Family:
    template: str
    markers: tuple[str, ...]
    stops: tuple[str, ...]
    """The tokenizer's eos_token comes first."""
    turn_end: str
    bos: str | None = None


def _each(turn: str, opening: str = "", prompt: str = "", closing: str = "") -> str:
    return (
        f"{opening}{{% for m in messages %}}{turn}{{% endfor %}}"
        f"{{% if add_generation_prompt %}}{prompt}{{% else %}}{closing}{{% endif %}}"
    )


_NO_SYSTEM = (
    "{% if messages[0].role == 'system' %}{{ raise_exception('No system turn') }}{% endif %}"
)
_CHATML = "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>{{ '\\n' }}"
_IM = ("<|im_start|>", "<|im_end|>")
_INSTRUCTIONS = _each(
    "{% if m.role == 'user' %}[INST] {{ m.content }} [/INST]"
    "{% else %} {{ m.content + eos_token }}{% endif %}",
    _NO_SYSTEM + "{{ bos_token }}",
)

FAMILIES = {
    "chatml": Family(_each(_CHATML, prompt="<|im_start|>assistant"), _IM, _IM[1:], _IM[1]),
    "qwen-3": Family(
        _each(
            "<|im_start|>{{ m.role }}\n{% if loop.last and m.role == 'assistant' %}"
            "<think>\n\n</think>\n\n{% endif %}{{ m.content.split('</think>')[-1] }}<|im_end|>\n",
            "{% if tools %}<tool_call>{{ tools | tojson }}</tool_call>{% endif %}",
            "<|im_start|>assistant",
        ),
        (*_IM, "<think>", "</think>"),
        ("<|im_end|>", "<|endoftext|>"),
        "<|im_end|>",
    ),
    "llama-3": Family(
        _each(
            "<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n{{ m.content | trim }}<|eot_id|>",
            "{{ bos_token + strftime_now('%d %b %Y') }}",
            "<|start_header_id|>assistant<|end_header_id|>",
        ),
        ("<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"),
        ("<|endoftext|>", "<|eot_id|>"),
        "<|eot_id|>",
        "<|begin_of_text|>",
    ),
    "llama-2": Family(_INSTRUCTIONS, ("<s>", "</s>"), ("</s>",), "</s>", "<s>"),
    "mistral": Family(
        _INSTRUCTIONS, ("<s>", "</s>", "[INST]", "[/INST]"), ("</s>",), "</s>", "<s>"
    ),
    "gemma": Family(
        _each(
            "<start_of_turn>{{ 'model' if m.role == 'assistant' else m.role }}\n"
            "{{ m.content[0]['text'] | trim if m.content is not string else raise_exception('') }}"
            "<end_of_turn>\n",
            _NO_SYSTEM + "{{ bos_token }}",
            "<start_of_turn>model",
        ),
        ("<bos>", "<start_of_turn>", "<end_of_turn>"),
        ("<|endoftext|>", "<end_of_turn>"),
        "<end_of_turn>",
        "<bos>",
    ),
    "phi-3": Family(
        _each("<|{{ m.role }}|>\n{{ m.content }}<|end|>\n", "", "<|assistant|>", "{{ eos_token }}"),
        ("<|system|>", "<|user|>", "<|assistant|>", "<|end|>"),
        ("<|endoftext|>", "<|assistant|>", "<|end|>"),
        "<|end|>",
    ),
    "zephyr": Family(
        _each("<|{{ m.role }}|>\n{{ m.content + eos_token }}\n", prompt="<|assistant|>"),
        ("</s>",),
        ("</s>",),
        "</s>",
    ),
    "harmony": Family(
        _each(
            "<|start|>{{ m.role }}{% if m.role == 'assistant' %}<|channel|>final{% endif %}"
            "<|message|>{{ m.content }}"
            "{{ '<|return|>' if loop.last and not add_generation_prompt else '<|end|>' }}",
            prompt="<|start|>assistant",
        ),
        ("<|start|>", "<|channel|>", "<|message|>", "<|end|>", "<|return|>"),
        ("<|return|>", "<|endoftext|>"),
        "<|return|>",
    ),
    "glm": Family(
        _each("<|{{ m.role }}|>\n{{ m.content }}", "[gMASK]<sop>", "<|assistant|>"),
        ("[gMASK]", "<sop>", "<|system|>", "<|user|>", "<|assistant|>"),
        ("<|endoftext|>", "<|user|>"),
        "<|user|>",
    ),
    "deepseek": Family(
        _each(
            "{% if m.role == 'assistant' %}<｜Assistant｜>{{ m.content }}<｜end▁of▁sentence｜>"
            "{% else %}<｜User｜>{{ m.content }}{% endif %}",
            prompt="<｜Assistant｜>",
        ),
        ("<｜User｜>", "<｜Assistant｜>", "<｜end▁of▁sentence｜>"),
        ("<｜end▁of▁sentence｜>",),
        "<｜end▁of▁sentence｜>",
    ),
    "exaone": Family(
        _each(
            "[|{{ m.role }}|]{{ m.content }}{{ '[|endofturn|]' * (m.role != 'user') }}\n",
            prompt="[|assistant|]",
        ),
        ("[|endofturn|]",),
        ("[|endofturn|]",),
        "[|endofturn|]",
    ),
}
