"""A tokenizer's file as the whole model."""

import base64
import codecs
import json
import shutil

import pytest

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.errors import LmheadError
from tests.checkpoint.making import HEAD, listing, save_gguf, tokenizer_of
from tests.checkpoint.test_tokenizers import RANKED, tekken_of, train_sentencepiece
from tests.tiny import byte_level_tokenizer

GGUF_VOCABULARY = {"tokenizer.ggml.model": "gpt2", "tokenizer.ggml.tokens": ["a", "Ġcat"]}
RANKS = b"".join(b"%s %d\n" % (base64.b64encode(t), rank) for rank, t in enumerate(RANKED))
WRITERS = {
    "tokenizers": lambda path: byte_level_tokenizer([" cat"]).save(str(path)),
    "sorted keys": lambda path: path.write_text(
        json.dumps(json.loads(byte_level_tokenizer([" cat"]).to_str()), sort_keys=True)
    ),
    "tiktoken": lambda path: path.write_bytes(RANKS),
    "tiktoken from Windows": lambda path: path.write_bytes(
        codecs.BOM_UTF8 + RANKS.replace(b"\n", b"\r\n") + b"\r\n"
    ),
    "tekken": lambda path: path.write_text(json.dumps(tekken_of(["<unk>", "<s>"]))),
    "sentencepiece": lambda path: train_sentencepiece(path, model_type="bpe", vocab_size=60),
    "gguf": lambda path: save_gguf(path, {}, settings=GGUF_VOCABULARY),
}


def origin_of(path):
    return Origin(locate(str(path)), ReadOptions())


@pytest.mark.parametrize("name", ["9b5ad71b", "mine (1).txt", "tokenizer.model", "vocab.bin"])
@pytest.mark.parametrize("kind", WRITERS)
def test_a_tokenizer_is_known_by_its_content(tmp_path, tiny_model, kind, name):
    WRITERS[kind](tmp_path / name)
    origin = origin_of(tmp_path / name)
    assert not origin.has_weights
    vocabulary = origin.analysis("cpu").vocabulary
    assert not vocabulary.is_kind("padding").any()
    (cat,) = vocabulary.ids_by_bytes[b" cat"]
    given = tokenizer_of(tiny_model, tokenizer=str(tmp_path / name))
    assert listing(given, 300)[cat] == (b" cat", "text")
    for needs_weights in (origin.head, origin.checkpoint):
        with pytest.raises(LmheadError, match=r"needs a model's weights.*only a tokenizer"):
            needs_weights()


def test_a_folder_without_weights_is_still_an_error(tmp_path, tiny_model):
    shutil.copy(tiny_model / "tokenizer.json", tmp_path)
    assert origin_of(tmp_path).has_weights
    with pytest.raises(LmheadError, match="holds no weights"):
        origin_of(tmp_path).analysis("cpu")


def test_a_split_gguf_whose_first_part_has_no_tensors_has_weights(tmp_path):
    tensors = {"output.weight": HEAD}
    save_gguf(tmp_path / "m.gguf", tensors, settings=GGUF_VOCABULARY, small_first_shard=True)
    assert origin_of(tmp_path / "m-00001-of-00002.gguf").head().facts.tensor == "output.weight"


def test_a_config_is_no_tokenizer(tiny_model):
    with pytest.raises(LmheadError, match="Give the model's folder"):
        origin_of(tiny_model / "config.json").analysis("cpu")


def test_a_tokenizer_on_the_hub_comes_without_the_weights(fake_hub, tiny_model):
    shutil.copytree(tiny_model, fake_hub.folder, dirs_exist_ok=True)
    assert b" the" in origin_of("acme/model/tokenizer.json").analysis("cpu").vocabulary.tokens
    assert not fake_hub.bytes_sent("model.safetensors")
