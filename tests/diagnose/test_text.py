"""Does text survive, does the template hold a chat, and what changed since the base?"""

import itertools
import shutil

import pytest
from tokenizers import AddedToken
from transformers import AutoTokenizer

from lmhead_tui.features.diagnose.rules.template_broken import template_notes
from tests.diagnose.packaged import (
    case_of,
    change_tensors,
    editing,
    found_by,
    mended,
    only,
    set_keys,
)
from tests.tiny import END, PADDING_ROWS, byte_level_tokenizer
from tests.tiny_causal import tiny_causal, write_tiny_causal

BROKEN, CHANGED = "tokenizer-broken", "tokenizer-changed"
WORDS = [
    "é",
    " the",
    " The",
    " said",
    *(" " + "".join(x) for x in itertools.product("abcde", repeat=3)),
]
PROMPT = "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
) + PROMPT
BOS = {"bos_token": END, "add_bos_token": True}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    tokenizer = byte_level_tokenizer(WORDS)
    tokenizer.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    tokenizer.add_tokens([AddedToken("<|done|>", special=False)])
    folder = tmp_path_factory.mktemp("base")
    write_tiny_causal(folder, tiny_causal(tokenizer=tokenizer), tokenizer)
    set_keys(settings_of(folder), tokenizer_class="PreTrainedTokenizerFast", eos_token=END)
    set_keys(folder / "generation_config.json", eos_token_id=tokenizer.token_to_id("<|im_end|>"))
    (folder / "chat_template.jinja").write_text(CHATML)
    return folder


@pytest.fixture
def folder(base, tmp_path):
    return shutil.copytree(base, tmp_path / "model")


def settings_of(folder):
    return folder / "tokenizer_config.json"


def ids_in_transformers(folder):
    return AutoTokenizer.from_pretrained(folder)("She said the abc\n").input_ids


def add_token(folder, text, special=False):
    with editing(folder / "tokenizer.json") as tokenizer:
        last = tokenizer["added_tokens"][-1]
        entry = last | {"id": last["id"] + 1, "content": text, "special": special}
        tokenizer["added_tokens"].append(entry)


def use_template(folder, old, new):
    assert old in CHATML
    (folder / "chat_template.jinja").write_text(CHATML.replace(old, new))


@pytest.mark.parametrize("rule", [BROKEN, CHANGED, "template-broken", "template-changed"])
def test_a_sound_copy_with_a_new_token_has_no_problem(base, folder, rule):
    add_token(folder, "cde")
    add_token(folder, "market")
    assert not found_by(rule, folder, base)


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ({"normalizer": {"type": "Lowercase"}}, "Back: she said"),
        ({"normalizer": {"type": "NFKD"}}, "Given: café"),
        ({"decoder": None}, "comes back changed"),
        ({"pre_tokenizer": {"type": "Whitespace"}}, "Back: Shesaid"),
    ],
)
def test_text_that_does_not_survive_is_shown(folder, steps, said):
    set_keys(folder / "tokenizer.json", **steps)
    assert said in only(BROKEN, folder)[1]


def test_lost_merges_are_found_alone_and_taken_back_from_the_base(base, folder):
    with editing(folder / "tokenizer.json") as tokenizer:
        del tokenizer["model"]["merges"][20:]
    assert "encoded in pieces" in only(BROKEN, folder)[1]
    problem = only(CHANGED, folder, base)[0]
    assert ids_in_transformers(mended(problem, folder)) == ids_in_transformers(base)


def test_one_lost_merge_is_found_against_the_base(base, folder):
    with editing(folder / "tokenizer.json") as tokenizer:
        tokenizer["model"]["merges"].pop()
    assert not found_by(BROKEN, folder)
    assert "Text:  eee" in only(CHANGED, folder, base)[1]


@pytest.mark.parametrize(
    ("name", "severity"), [("BertTokenizer", "error"), ("LlamaTokenizerFast", None)]
)
def test_a_wrong_class_is_named_and_replaced(base, folder, name, severity):
    set_keys(settings_of(folder), tokenizer_class=name)
    (problem,) = found_by(BROKEN, folder)
    assert problem.severity == (severity or problem.severity)  # Some versions avoid Llama's.
    assert name.removesuffix("Fast") in problem.message
    assert not found_by(BROKEN, copy := mended(problem, folder))
    assert ids_in_transformers(copy) == ids_in_transformers(base)


def test_a_lost_bos_is_put_back_beside_added_tokens(base, folder, tmp_path):
    with_bos = shutil.copytree(base, tmp_path / "with_bos")
    AutoTokenizer.from_pretrained(base, **BOS).save_pretrained(with_bos)
    add_token(folder, "<plan>")
    problem, text = only(CHANGED, folder, with_bos)
    assert f"The base: {END}TEXT" in text
    assert ids_in_transformers(copy := mended(problem, folder)) == ids_in_transformers(with_bos)
    assert "<plan>" in AutoTokenizer.from_pretrained(copy).get_vocab()


def test_an_eos_after_every_prompt(folder):
    AutoTokenizer.from_pretrained(folder, add_eos_token=True).save_pretrained(folder)
    (folder / "chat_template.jinja").unlink()
    assert f"ends every text with {END}" in only(BROKEN, folder)[1]


def test_a_damaged_tokenizer_is_taken_back_from_the_base(base, folder):
    (folder / "tokenizer.json").write_text("{")
    problem, text = only(BROKEN, folder, base)
    assert "tokenizer.json is cut off" in text
    assert ids_in_transformers(mended(problem, folder)) == ids_in_transformers(base)


def test_words_and_tool_tags_that_are_special_are_named(folder):
    for text in ("<call>", "easement", "<|reserved|>"):
        add_token(folder, text, special=True)
    calls = "{% for c in m.tool_calls or [] %}<call>{{ c.function | tojson }}{% endfor %}"
    use_template(folder, "<|im_end|>", calls + "<|im_end|>")
    text = only(BROKEN, folder, severity="warning")[1]
    assert ["<call>" in text, "easement" in text, "reserved" in text] == [True, True, False]


MASKED = (
    "{% if m.role == 'assistant' %}{% generation %}BODY{% endgeneration %}{% else %}BODY{% endif %}"
)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (PROMPT, "", "does not open the assistant's turn"),
        ("|>assistant", "|>", "does not open the assistant's turn"),
        ("|>assistant", "|>user", "not the start of the finished chat"),
        ("in messages", "in messages[-1:]", "leaves out messages"),
        ("in messages", "in messages | reverse", "reorders"),
        ("m.content", "m.text", "leaves out messages"),
        ("m.content", "m.content[:100]", "changes the text"),
        (
            "{{ m.content }}",
            MASKED.replace("BODY", "{{ m.content }}"),
            "Outside it lies: <|im_end|>",
        ),
    ],
)
def test_a_template_that_does_not_hold_a_chat(folder, old, new, said):
    use_template(folder, old, new)
    assert said in only("template-broken", folder)[1]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("|>assistant\n", "|>assistant\n<think>\n"),
        ("{{ m.content }}", "{{ '<think></think>' * (m.role == 'assistant') }}{{ m.content }}"),
        ("{{ m.content }}<|im_end|>", MASKED.replace("BODY", "{{ m.content }}<|im_end|>")),
    ],
)
def test_what_sound_templates_do_is_only_a_change(base, folder, old, new):
    use_template(folder, old, new)
    assert not found_by("template-broken", folder)
    assert not any(one.is_error for one in found_by("template-changed", folder, base))


def test_a_lost_template_is_a_warning_alone_and_comes_back_from_the_base(base, folder):
    (folder / "chat_template.jinja").unlink()
    assert "<|im_end|>" in only("template-broken", folder, severity="warning")[1]
    copy = mended(only("template-changed", folder, base)[0], folder)
    assert AutoTokenizer.from_pretrained(copy).chat_template == CHATML


def test_a_template_that_crashes_is_an_error(folder):
    use_template(folder, "m.content", "m.content + m.name")
    assert "has no attribute 'name'" in only("chat-unreadable", folder)[1]


@pytest.mark.parametrize("closing", ["<|done|>", ""])
def test_a_marker_that_also_ends_the_reasoning_is_never_the_stop(folder, closing):
    thought = "{% if m.reasoning %}{{ m.reasoning }}<|im_end|><|im_start|>{% endif %}"
    use_template(
        folder, "{{ m.content }}<|im_end|>", thought + "{{ m.content }}<|im_end|>" + closing
    )
    set_keys(folder / "generation_config.json", eos_token_id=0)
    advised = [one for problem in found_by("stop-token-mismatch", folder) for one in problem.ids]
    assert advised == AutoTokenizer.from_pretrained(folder).encode(closing)


@pytest.mark.parametrize(
    ("old", "new", "severity", "named"),
    [
        ("<|im_end|>", "<seed:eos>", "error", "<seed:eos>"),
        ("{{ m.content }}", "[INST]{{ m.content }}[/INST]", "warning", "[INST], [/INST]"),
    ],
)
def test_markers_that_the_tokenizer_lacks_are_named(folder, old, new, severity, named):
    use_template(folder, old, new)
    assert named in only("marker-not-special", folder, severity=severity)[1]
    assert not found_by("stop-token-mismatch", folder)


def test_a_bos_in_both_the_template_and_the_tokenizer_is_only_noted(base, folder):
    AutoTokenizer.from_pretrained(base, **BOS).save_pretrained(folder)
    assert not template_notes(case_of(folder))
    use_template(folder, "{% for", "{{ bos_token }}{% for")
    assert "add_special_tokens=False" in template_notes(case_of(folder))[0]
    assert not found_by("template-broken", folder)
    only(CHANGED, folder, base, severity="warning")


def test_a_chat_needs_the_bos_of_plain_text_once(base, folder):
    AutoTokenizer.from_pretrained(base, **BOS).save_pretrained(folder)
    assert "writes no BOS" in only("template-broken", folder, severity="warning")[1]
    use_template(folder, "{% for", "{{ bos_token * 2 }}{% for")
    assert "BOS twice" in only("template-broken", folder)[1]


def test_another_format_is_an_error_only_on_weights_that_were_not_trained(base, folder):
    use_template(folder, "<|im_start|>", "### ")
    problem = only("template-changed", folder, base)[0]
    assert (mended(problem, folder) / "chat_template.jinja").read_text() == CHATML
    change_tensors(folder, lambda tensors: {k: 1.001 * one for k, one in tensors.items()})
    only("template-changed", folder, base, severity="warning")


def test_settings_that_forbid_a_chat_to_stop(folder):
    with editing(folder / "generation_config.json") as settings:
        settings["suppress_tokens"] = [settings["eos_token_id"]]
    assert "no answer ends" in only("generation-broken", folder)[1]
    set_keys(folder / "generation_config.json", suppress_tokens=None, min_new_tokens=500)
    assert "min_new_tokens is 500" in only("generation-broken", folder)[1]


def test_a_named_token_that_transformers_makes_up_needs_a_row(folder):
    change_tensors(
        folder,
        lambda held: {
            k: one[: -PADDING_ROWS if len(one) > 99 else None] for k, one in held.items()
        },
    )
    set_keys(settings_of(folder), pad_token="<pad>")
    assert "The pad_token is <pad>" in only(BROKEN, folder)[1]


def test_a_common_word_piece_that_is_made_special_is_an_error(base, folder):
    tokenizer = AutoTokenizer.from_pretrained(base)
    tokenizer.add_special_tokens({"extra_special_tokens": [" the", "an"]})
    tokenizer.save_pretrained(folder)
    assert any(one.is_error and "special" in one.message for one in found_by(BROKEN, folder))
