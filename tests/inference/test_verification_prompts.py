import json
from importlib import resources

import pytest
import torch
from safetensors.torch import save_file
from tokenizers import processors

from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.features.verify.prompts import build_prompts
from lmhead_tui.inference.framing import read_framing
from tests.checkpoint.making import save_gguf
from tests.tiny import END, id_of, tiny_head, tiny_tokenizer, write_tiny_model

TOKENIZER = tiny_tokenizer()
ZEBRA = id_of(" zebra", TOKENIZER)
TURNS = "{% for one in messages %}<{{ one.role }}>{{ one.content }}{{ eos_token }}{% endfor %}"


def prompts_of(folder, files=None, opens=False):
    """Each prompt as the text that asks about " zebra"."""
    tokenizer = tiny_tokenizer()
    if opens:
        special = [(END, tokenizer.token_to_id(END))]
        tokenizer.post_processor = processors.TemplateProcessing(f"{END} $A {END}", None, special)
    write_tiny_model(folder, tokenizer=tokenizer)
    for name, content in (files or {}).items():
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    model = open_model(str(folder), OpenOptions())
    return [
        tokenizer.decode(one.before([ZEBRA], ZEBRA), False)
        for one in build_prompts(read_framing(model.origin))
    ]


def test_a_base_model_gets_four_prompts_that_stop_where_the_token_is_due(tmp_path):
    pair, row, copy, run = prompts_of(tmp_path / "model")
    assert "\n7 =>7\n" in pair
    assert pair.endswith("\n zebra =>")
    assert row.endswith("\n zebra zebra zebra")
    assert copy.endswith('\nText: " zebra"\nCopy: "')
    assert run == " zebra" * 11


@pytest.mark.parametrize(
    "files",
    [
        {"tokenizer_config.json": {"chat_template": TURNS, "eos_token": END}},
        {"chat_template.jinja": TURNS, "special_tokens_map.json": {"eos_token": {"content": END}}},
        {
            "tokenizer_config.json": {
                "chat_template": [{"name": "default", "template": TURNS}],
                "eos_token": END,
            }
        },
    ],
)
def test_a_chat_model_is_also_asked_in_its_template(tmp_path, files):
    *plain, chat = prompts_of(tmp_path / "model", files)
    assert len(plain) == 4
    assert chat.endswith(f'{END}<user>Repeat this exactly: " zebra"{END}<assistant>"')


@pytest.mark.parametrize("template", ["{{ raise_exception('no') }}", "{% if", "drops the turns"])
def test_a_broken_template_leaves_the_plain_prompts(tmp_path, template):
    assert len(prompts_of(tmp_path / "model", {"chat_template.jinja": template})) == 4


@pytest.mark.parametrize("start", ["", "{{ bos_token }}"])
def test_plain_prompts_open_once_and_a_chat_opens_as_its_template_says(tmp_path, start):
    settings = {"chat_template": start + TURNS, "bos_token": END}
    prompts = prompts_of(tmp_path / "model", {"tokenizer_config.json": settings}, opens=True)
    assert [prompt.rfind(END) for prompt in prompts] == [0] * 4 + [0 if start else -1]


@pytest.mark.parametrize(
    ("settings", "opens"),
    [
        ({"pre": "llama-bpe"}, True),
        ({"pre": "falcon3"}, True),
        ({"pre": "tekken"}, True),
        ({"pre": "llama-bpe", "add_bos_token": False}, False),
        ({"pre": "qwen2"}, False),
        ({"pre": "qwen2", "add_bos_token": True}, True),
    ],
)
def test_a_gguf_opens_as_llama_cpp_would_open_it(tmp_path, settings, opens):
    vocab, bos = TOKENIZER.get_vocab(), TOKENIZER.token_to_id(END)
    settings |= {"model": "gpt2", "tokens": sorted(vocab, key=vocab.get), "bos_token_id": bos}
    metadata = {f"tokenizer.ggml.{key}": value for key, value in settings.items()}
    head = tiny_head(TOKENIZER)[: len(vocab)]
    path = save_gguf(tmp_path / "model.gguf", {"output.weight": head}, settings=metadata)
    model = open_model(str(path), OpenOptions())
    assert read_framing(model.origin).opening == (bos,) * opens


def test_mistrals_own_layout_opens_with_its_bos(tmp_path):
    """It has no tokenizer_config.json to ask for one."""
    shipped = resources.files("mistral_common") / "data" / "tokenizer.model.v1"
    (tmp_path / "tokenizer.model").write_bytes(shipped.read_bytes())
    (tmp_path / "params.json").write_text(json.dumps({"dim": 8, "vocab_size": 32_000}))
    head = torch.randn(32_000, 8, generator=torch.Generator().manual_seed(0))
    save_file({"output.weight": head}, tmp_path / "consolidated.safetensors")
    model = open_model(str(tmp_path), OpenOptions())
    assert read_framing(model.origin).opening == (1,)
