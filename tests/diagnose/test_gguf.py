"""GGUF files and Ollama models, judged as llama.cpp and Ollama read them."""

import hashlib
import json

import pytest
import torch

import lmhead_tui
from lmhead_tui import LmheadError
from lmhead_tui.checkpoint.facts import OllamaSettings
from lmhead_tui.checkpoint.locate import locate
from tests.checkpoint.making import save_gguf
from tests.diagnose.draft import END
from tests.diagnose.variations import IM_END

CHATML = "<|im_start|>user\n{{ .Prompt }}<|im_end|>\n<|im_start|>assistant\n"
BY_ROLE = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}"


def problems(model, **options):
    return lmhead_tui.diagnose(model, run=False, **options).problems


def named(found):
    return [f"{one.severity} {one.rule}" for one in found]


def end_turns_with(draft, name):
    draft.rename(IM_END, name)
    draft.settings["chat_template"] = draft.settings["chat_template"].replace(IM_END, name)
    draft.stop_on(END)


@pytest.mark.parametrize(
    ("field", "expected", "words"),
    [
        ("merges", "error", "merges (tokenizer.ggml.merges) are missing"),
        ("model", "error", "no tokenizer.ggml.model"),
        ("tokens", "error", "no tokenizer.ggml.tokens"),
        ("eos_token_id", "error", "will stop at its default"),
        ("pre", "warning", "names no pre-tokenizer"),
    ],
)
def test_a_field_that_llama_cpp_needs_is_named(draft, tmp_path, field, expected, words):
    del draft.as_gguf()[field]
    (problem,) = [one for one in problems(draft.save(tmp_path)) if one.rule == "tokenizer-broken"]
    assert problem.severity == expected
    assert words in problem.message
    assert "repair" not in problem.remedy


@pytest.mark.parametrize(
    ("change", "evidence"),
    [
        ({}, None),
        ({"llama.block_count": 3}, "block_count is 3, and the file holds 2 layers"),
        ({"llama.context_length": None}, "llama.context_length is missing"),
        ({"rows": 1}, "token_embd.weight has"),
    ],
)
def test_the_metadata_must_describe_the_tensors(draft, tmp_path, change, evidence):
    settings = {f"tokenizer.ggml.{key}": value for key, value in draft.as_gguf().items()}
    settings |= {"llama.block_count": 2, "llama.context_length": 9, "llama.embedding_length": 9}
    settings |= change
    rows = torch.cat([draft.embedding, draft.embedding[: settings.pop("rows", 0)]])
    tensors = {"token_embd.weight": rows} | {f"blk.{n}.ffn_up.weight": rows[:4] for n in (0, 1)}
    stated = {key: value for key, value in settings.items() if value is not None}
    found = problems(save_gguf(tmp_path / "model.gguf", tensors, settings=stated))
    lines = [line for one in found if one.rule == "weights-mismatch" for line in one.evidence]
    assert [evidence in line for line in lines] == ([True] if evidence else [])


@pytest.mark.parametrize(
    ("name", "listed", "expected", "words"),
    [
        ("<|eot|>", False, "warning", "llama.cpp stops all the same"),
        ("</s>", False, "warning", "llama.cpp stops all the same"),
        ("<|turn_end|>", True, "warning", "Ollama stops"),
        ("<|turn_end|>", False, "error", "will not stop in llama.cpp"),
    ],
)
def test_stops_are_read_as_each_engine_reads_them(draft, tmp_path, name, listed, expected, words):
    end_turns_with(draft, name)
    draft.as_gguf()["eos_token_ids"] = [draft.ids[name if listed else END]]
    found = problems(draft.save(tmp_path))
    assert named(found) == [f"{expected} stop-token-mismatch"]
    assert words in found[0].message


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda fields: None, []),
        (lambda fields: fields.pop("pre"), ["error tokenizer-changed"]),
        (lambda fields: fields.update(merges=fields["merges"][:40]), ["error tokenizer-changed"]),
        (
            lambda fields: fields.update(add_bos_token=True, bos_token_id=0),
            ["error tokenizer-changed"],
        ),
    ],
)
def test_ids_are_compared_with_the_sources(draft, tmp_path, change, expected):
    model = draft.tokenizer["model"]  # llama.cpp's default rule would split this token.
    last = max(model["vocab"].keys() - {END}, key=model["vocab"].get)
    model["vocab"]["'s"] = model["vocab"].pop(last)
    model["merges"] = [["'", "s"], *(one for one in model["merges"] if "".join(one) != last)]
    source = draft.save(tmp_path / "source")
    change(draft.as_gguf())
    found = problems(draft.save(tmp_path / "gguf"), against=source)
    assert [one for one in named(found) if one.startswith("error")] == expected


def test_a_template_lost_in_conversion_is_an_error(draft, tmp_path):
    source = draft.save(tmp_path / "source")
    draft.as_gguf()
    del draft.settings["chat_template"]
    assert "error template-changed" in named(
        problems(draft.save(tmp_path / "gguf"), against=source)
    )


@pytest.fixture
def pull(tmp_path, monkeypatch):
    """Put a model in an Ollama store. Each keyword is a layer's kind and its content."""
    monkeypatch.setenv("OLLAMA_MODELS", str(store := tmp_path / "store"))
    tags = store / "manifests/registry.ollama.ai/library/tuned"
    for folder in (tags, store / "blobs"):
        folder.mkdir(parents=True)

    def layer(kind, content):
        data = content if isinstance(content, bytes) else content.encode()
        digest = hashlib.sha256(data).hexdigest()
        if not (blob := store / f"blobs/sha256-{digest}").exists():
            blob.write_bytes(data)
        return {"mediaType": f"application/vnd.ollama.image.{kind}", "digest": f"sha256:{digest}"}

    def write(tag="latest", config="{}", **layers):
        listed = [layer(*one) for one in layers.items()]
        (tags / tag).write_text(json.dumps({"config": layer("config", config), "layers": listed}))
        return f"tuned:{tag}"

    return write


@pytest.fixture
def chat_gguf(draft, tmp_path):
    draft.as_gguf()
    return draft.save(tmp_path / "files")


def test_ollamas_template_is_compared_with_the_models_own(pull, chat_gguf):
    model, wrong = chat_gguf.read_bytes(), ["error template-broken"]
    for tag, layers, expected in [
        ("own", {}, []),
        ("legacy", {"template": CHATML}, []),
        ("roles", {"template": BY_ROLE}, []),
        ("renderer", {"template": "{{ .Prompt }}", "config": '{"renderer": "qwen3"}'}, []),
        ("bare", {"template": "{{ .Prompt }}"}, wrong),
        ("role", {"template": CHATML.replace("assistant", "model")}, wrong),
        ("other", {"template": "[INST] {{ .Prompt }}", "params": '{"stop": ["[INST]"]}'}, wrong),
    ]:
        found = problems(pull(tag, model=model, **layers))
        assert named(found) == expected, tag
    assert "never writes <|im_start|>" in found[0].message
    assert "stop strings differ" in found[0].message
    assert "[INST]" in found[0].evidence[1]


def test_ollamas_stop_strings_count(pull, draft, tmp_path):
    end_turns_with(draft, "<|turn_end|>")
    draft.as_gguf()
    model = draft.save(tmp_path).read_bytes()
    assert not problems(pull("stops", model=model, params='{"stop": ["<|turn_end|>"]}'))
    (problem,) = problems(name := pull(model=model))
    assert lmhead_tui.open_audit(name).summary().model == name
    assert "will not stop in Ollama" in problem.message
    assert "PARAMETER stop" in problem.remedy


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ({"model": "a", "adapter": "b"}, "a base model with a LoRA adapter"),
        ({"tensor": "a"}, "one safetensors file for each tensor"),
        ({"model": "a", "params": "{"}, "missing or damaged"),
    ],
)
def test_other_ollama_models_are_refused_for_what_they_are(pull, layers, message):
    with pytest.raises(LmheadError, match=message):
        locate(pull(**layers))


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_a_modelfile_gives_its_weights_template_and_stops(chat_gguf, encoding, newline):
    (file := chat_gguf.with_name("tuned.Modelfile")).write_text(
        f'# FROM other\nSYSTEM """Hello.\nFROM here"""\nfrom ./mod*.gguf\nTEMPLATE """{CHATML}"""\n'
        'PARAMETER stop "<|im_end|>"\n  parameter  stop END \nPARAMETER top_k 4\n',
        encoding,
        newline=newline,
    )
    location = locate(str(file))
    assert location.name == str(chat_gguf)
    assert location.ollama == OllamaSettings(str(file), CHATML, (IM_END, "END"))


def test_a_modelfile_inherits_from_a_pulled_model(pull, chat_gguf, tmp_path):
    pull(model=chat_gguf.read_bytes(), template="{{ .Prompt }}")
    (file := tmp_path / "Modelfile").write_text("FROM tuned")
    assert named(problems(file)) == ["error template-broken"]
    file.write_text(f'FROM tuned\nTEMPLATE """{CHATML}"""')
    assert not problems(file)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("PARAMETER top_k 4", "no FROM line"),
        ("FROM ./gone.gguf", "neither a file beside it nor"),
        ('FROM a\nTEMPLATE """open', "after TEMPLATE .* is never closed"),
        ("FROM a\nPARAMETER stop\xa0END", "a line that is not an instruction"),
        ("FROM a\nADAPTER b", "puts an ADAPTER"),
    ],
)
def test_a_bad_modelfile_names_its_fault(tmp_path, text, message):
    (file := tmp_path / "Modelfile").write_text(text)
    with pytest.raises(LmheadError, match=message):
        locate(str(file))
