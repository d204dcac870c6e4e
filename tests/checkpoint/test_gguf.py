import json

import gguf
import pytest
import torch

from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import silent
from tests.checkpoint.making import (
    EMBEDDING,
    HEAD,
    OTHER,
    head_of,
    holds,
    listing,
    noted,
    save,
    save_gguf,
    tokenizer_of,
    values,
)
from tests.tiny import tiny_tokenizer

TENSORS = {"token_embd.weight": EMBEDDING, "output_norm.weight": OTHER[0], "output.weight": HEAD}
NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)


@pytest.mark.parametrize(
    ("dtype", "expected"), [("F32", HEAD), ("F16", HEAD.half()), ("BF16", HEAD.bfloat16())]
)
def test_a_plain_head_is_read_as_stored(tmp_path, dtype, expected):
    head = head_of(save_gguf(tmp_path / "model.gguf", TENSORS, dtype))
    assert holds(head, expected)
    assert (head.facts.tensor, head.facts.dtype, head.facts.notes) == ("output.weight", dtype, ())
    same = head_of(save(tmp_path / "same", {"lm_head.weight": expected}))
    assert head.fingerprint() == same.fingerprint()


@pytest.mark.parametrize("dtype", ["Q8_0", "Q4_0", "Q5_1", "MXFP4"])
def test_a_quantised_head_is_decoded_by_rows(tmp_path, dtype):
    kind = gguf.GGMLQuantizationType[dtype]
    expected = torch.from_numpy(gguf.dequantize(gguf.quantize(HEAD.numpy(), kind), kind))
    head = head_of(save_gguf(tmp_path / "model.gguf", TENSORS, dtype))
    assert holds(head, expected)
    assert torch.dist(values(head), HEAD) < 0.2 * HEAD.norm()
    assert torch.dist(head.open_embedding(silent).read(0, 100), EMBEDDING) < 0.2 * HEAD.norm()
    assert torch.equal(head.rows.read(97, 120), expected[97:])
    assert torch.equal(head.rows.take(torch.tensor([50, 3])), expected[[50, 3]])
    assert head.rows.read(100, 120).shape == (0, 32)
    assert noted(head, f"quantised to {dtype}")


def test_with_no_output_the_embedding_is_tied(tmp_path):
    tensors = {"token_embd.weight": EMBEDDING, "cls.output.weight": OTHER}
    head = head_of(save_gguf(tmp_path / "model.gguf", tensors))
    assert holds(head, EMBEDDING)
    assert head.facts.tied


def test_a_scale_for_the_whole_head_is_applied(tmp_path):
    path = save_gguf(tmp_path / "model.gguf", TENSORS | {"output.scale": torch.tensor([0.25])})
    assert holds(head_of(path), HEAD / 4)


def test_the_gain_is_folded_as_stored_and_scaled_logits_are_noted(tmp_path):
    path = save_gguf(tmp_path / "model.gguf", TENSORS, settings={"llama.logit_scale": 0.5})
    head = head_of(path, fold_norm=True)
    assert holds(head, HEAD * OTHER[0])
    assert noted(head, "logit_scale = 0.5")


def test_an_ollama_blob_is_known_by_its_magic(tmp_path):
    save_gguf(tmp_path / "sha256-bbbb", {"output.weight": OTHER})
    blob = save_gguf(tmp_path / "sha256-aaaa", TENSORS, settings=vocabulary("llama", [b"a", b"b"]))
    assert holds(head_of(blob), HEAD)
    assert listing(tokenizer_of(blob), 2) == [(b"a", "text"), (b"b", "text")]


def test_a_split_model_opens_from_any_part_and_never_without_its_head(tmp_path):
    settings = vocabulary("llama", [b"a"])
    save_gguf(tmp_path / "model.gguf", TENSORS, settings=settings, split_max_tensors=2)
    first, second = sorted(tmp_path.glob("*.gguf"))
    for model in (tmp_path, first, second):
        assert holds(head_of(model), HEAD)
        assert listing(tokenizer_of(model), 1) == [(b"a", "text")]
    second.unlink()
    with pytest.raises(LmheadError, match="lacks 1 of its shards"):
        head_of(first)
    with pytest.raises(LmheadError, match="lacks 1 of its shards"):
        head_of(first.rename(tmp_path / "renamed.gguf"))


def test_several_quantisations_are_listed_and_a_projector_is_not_one(tmp_path):
    save_gguf(tmp_path / "mmproj-f16.gguf", {"output.weight": OTHER})
    save_gguf(tmp_path / "model-f32.gguf", TENSORS)
    assert holds(head_of(tmp_path), HEAD)
    save_gguf(tmp_path / "model-q8_0.gguf", TENSORS, "Q8_0")
    with pytest.raises(LmheadError, match=r"model-f32\.gguf, model-q8_0\.gguf\. Name one"):
        head_of(tmp_path)


def test_an_adapter_names_its_base(tmp_path):
    settings = {"general.type": "adapter", "general.base_model.0.name": "Acme 7B"}
    with pytest.raises(LmheadError, match="LoRA adapter for Acme 7B"):
        head_of(
            save_gguf(tmp_path / "lora.gguf", {"output.weight.lora_b": HEAD}, settings=settings)
        )


def patched(data, position, value, size):
    return data[:position] + value.to_bytes(size, "little") + data[position + size :]


def heads_entry(data):
    """Where the head's columns are stated. Its rows, type and offset follow."""
    return data.index(b"output.weight") + len("output.weight") + 4


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-100], "is cut off: its header promises"),
        (lambda data: data[:50], "is cut off"),
        (lambda data: b"<html>" + data, "does not start with GGUF"),
        (lambda data: patched(data, 4, 1, 4), "version 1"),
        (lambda data: patched(data, 4, 3 << 24, 4), "big-endian"),
        (lambda data: patched(data, 8, 1 << 60, 8), "header claims"),
        (lambda data: patched(data, 24, 1 << 60, 8), "header claims"),
        (lambda data: patched(data, heads_entry(data) + 8, 1 << 40, 8), "header promises"),
        (lambda data: patched(data, heads_entry(data) + 16, 999, 4), "stored as type 999"),
        (lambda data: patched(data, heads_entry(data) + 16, 14, 4), "not whole Q6_K blocks"),
        (lambda data: patched(data, heads_entry(data) + 20, 0, 8), "overlap"),
    ],
)
def test_a_damaged_file_names_the_cause(tmp_path, damage, message):
    path = save_gguf(tmp_path / "model.gguf", TENSORS)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(LmheadError, match=message):
        head_of(path)


def vocabulary(model, tokens, **settings):
    named = {"model": model, "tokens": tokens, **settings}
    return {f"tokenizer.ggml.{key}": value for key, value in named.items()}


def tiny_vocabulary(pre):
    """As llama.cpp's converter writes it."""
    tokenizer = tiny_tokenizer()
    size, added = tokenizer.get_vocab_size(), tokenizer.get_added_tokens_decoder()
    types = [
        NORMAL if i not in added else CONTROL if added[i].special else USER_DEFINED
        for i in range(size)
    ]
    return vocabulary(
        "gpt2",
        [*map(tokenizer.id_to_token, range(size)), f"[PAD{size}]"],
        token_type=[*types, UNUSED],
        merges=[" ".join(pair) for pair in json.loads(tokenizer.to_str())["model"]["merges"]],
        pre=pre,
    )


def test_a_byte_level_vocabulary_equals_the_original(tmp_path, tiny_model):
    path = save_gguf(tmp_path / "model.gguf", TENSORS, settings=tiny_vocabulary("gpt-2"))
    (tmp_path / "tokenizer.json").write_text("Another model's, which must not be read.")
    original, text = tokenizer_of(tiny_model), "The cat[PAD] and 42 漢字<|endoftext|>"
    for read in (tokenizer_of(path), tokenizer_of(tiny_model, tokenizer=str(path))):
        assert listing(read, 450) == listing(original, 450)
        assert read.encoder.encode(text).ids == original.encoder.encode(text).ids


@pytest.mark.parametrize(
    ("pre", "kind"),
    [
        *((pre, "text") for pre in ("gpt-2", "llama-bpe", "gpt-4o")),
        *((pre, "unreachable") for pre in ("smollm", "qwen2", "qwen35", "tekken")),
    ],
)
def test_the_pre_tokenizer_decides_whether_two_digits_are_reachable(tmp_path, pre, kind):
    path = save_gguf(tmp_path / "model.gguf", TENSORS, settings=tiny_vocabulary(pre))
    kinds = dict(listing(tokenizer_of(path), 450))
    assert (kinds[b"42"], kinds[b" casino"]) == (kind, "text")


def test_an_unknown_pre_tokenizer_leaves_the_tokens_and_a_note(tmp_path):
    path = save_gguf(tmp_path / "model.gguf", TENSORS, settings=tiny_vocabulary("next-year"))
    tokenizer = tokenizer_of(path)
    tokens, notes = tokenizer.vocabulary(450)
    assert tokenizer.encoder is None
    assert b" casino" in tokens.tokens
    assert "Unreachable tokens were not looked for" in notes[0]


def test_a_sentencepiece_vocabulary(tmp_path):
    rows = [
        (b"<unk>", UNKNOWN, b"<unk>", "special"),
        ("<｜end▁it｜>".encode(), CONTROL, "<｜end▁it｜>".encode(), "special"),
        (b"<0x0A>", BYTE, b"\n", "text"),
        (b"<0xE6>", BYTE, b"\xe6", "byte"),
        (b"<0x61>", BYTE, b"a", "unreachable"),
        (b"\xff\xfe", NORMAL, b"\xff\xfe", "byte"),
        (b"<think>", USER_DEFINED, b"<think>", "text"),
        (b"ab", NORMAL, b"ab", "text"),
        ("▁ab".encode(), NORMAL, b" ab", "text"),
        (b"bbb", NORMAL, b"bbb", "unreachable"),
        ("▁".encode(), NORMAL, b" ", "text"),
        (b"a", NORMAL, b"a", "text"),
        (b"b", NORMAL, b"b", "text"),
        (b"[PAD13]", UNUSED, b"", "padding"),
    ]
    tokens, types, *expected = map(list, zip(*rows, strict=True))
    scores = [-float(place) for place in range(len(rows))]
    settings = vocabulary("llama", tokens, token_type=types, scores=scores)
    tokenizer = tokenizer_of(save_gguf(tmp_path / "model.gguf", TENSORS, settings=settings))
    assert listing(tokenizer, len(rows)) == list(zip(*expected, strict=True))
    assert tokenizer.encoder.encode("ab abb\n").ids == [8, 8, 12, 2]


def test_a_file_with_no_vocabulary_asks_for_one(tmp_path, tiny_model):
    path = save_gguf(tmp_path / "model.gguf", TENSORS)
    with pytest.raises(LmheadError, match=r"holds no vocabulary.*--tokenizer"):
        tokenizer_of(path)
    assert tokenizer_of(path, tokenizer=str(tiny_model)).encoder.token_to_id("Ġcat")
