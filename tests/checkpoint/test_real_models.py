"""Published checkpoints. Only their headers and their tokenizers are fetched."""

import pytest

from lmhead_tui.checkpoint import safetensors_file
from lmhead_tui.checkpoint.choice import choose_head
from lmhead_tui.checkpoint.config import Config
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.checkpoint.shards import find_shards
from lmhead_tui.checkpoint.source import open_source
from lmhead_tui.checkpoint.weights import Weights
from lmhead_tui.progress import silent
from tests.checkpoint.making import tokenizer_of


@pytest.mark.parametrize(
    ("model", "tensor", "shape", "tied"),
    [
        ("EleutherAI/pythia-410m", "embed_out.weight", (50_304, 1024), False),
        (
            "FacebookAI/xlm-roberta-base",
            "roberta.embeddings.word_embeddings.weight",
            (250_002, 768),
            True,
        ),
        ("google/flan-t5-small", "lm_head.weight", (32_128, 512), False),
    ],
)
def test_the_header_alone_tells_the_head(hub, model, tensor, shape, tied):
    source = open_source(locate(model))
    weights = Weights(source, find_shards(source, silent), safetensors_file.list_tensors, silent)
    choice = choose_head(weights, Config(source.json("config.json", silent)), None, silent)
    assert (choice.tensor.name, choice.tensor.shape, choice.tied) == (tensor, shape, tied)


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
