"""Published checkpoints. Only their heads and their tokenizers are fetched."""

import shutil

import pytest
from huggingface_hub import constants

from lmhead_tui.folders import cache_folder
from tests.checkpoint.making import head_of, tokenizer_of


@pytest.fixture
def downloaded(hub, tmp_path, monkeypatch):
    """Empties Hugging Face's cache, and counts the bytes that arrive in it and in ours."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
    yield lambda: sum(path.lstat().st_size for path in tmp_path.rglob("*") if path.is_file())
    shutil.rmtree(cache_folder())  # pytest keeps its folders.


# Each hash is of the tensor as the safetensors library reads it from the whole file.
@pytest.mark.parametrize(
    ("model", "tensor", "size", "sha256"),
    [
        ("EleutherAI/pythia-410m", "embed_out.weight", 103_022_592, "b04ed216f2f8b1e4"),
        (
            "FacebookAI/xlm-roberta-base",
            "roberta.embeddings.word_embeddings.weight",
            768_006_144,
            "3a02fe95e5162bf9",
        ),
        ("google/flan-t5-small", "lm_head.weight", 65_798_144, "b0de41fb4abe5645"),
    ],
)
def test_only_the_head_is_downloaded(downloaded, model, tensor, size, sha256):
    head = head_of(model)
    assert head.facts.tensor == tensor
    assert head.fingerprint().startswith(f"v1-{sha256}")
    assert size < downloaded() < size + 50_000


def test_pythia_has_padding_and_repeated_byte_strings(hub):
    vocabulary, notes = tokenizer_of("EleutherAI/pythia-410m").vocabulary(50_304)
    assert vocabulary.is_kind("padding").sum() == 50_304 - 50_277
    assert sum(len(ids) > 1 for ids in vocabulary.ids_by_bytes.values()) == 23
    assert notes == ()


def test_gpt2s_partial_characters_stay_apart(hub):
    vocabulary, _ = tokenizer_of("openai-community/gpt2").vocabulary(50_257)
    assert vocabulary.is_kind("byte").sum() == 344
    assert len(vocabulary.ids_by_bytes) == 50_257


def test_flan_t5_keeps_its_leading_spaces(hub):
    vocabulary, _ = tokenizer_of("google/flan-t5-small").vocabulary(32_128)
    assert (vocabulary.text_of(8), vocabulary.kind_of(8)) == (" the", "text")
    assert (vocabulary.text_of(32_099), vocabulary.kind_of(32_099)) == ("<extra_id_0>", "special")
    assert vocabulary.is_kind("padding").sum() == 28
