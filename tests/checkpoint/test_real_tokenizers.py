"""Each kind of tokenizer, as its maker's package ships it, against the maker's own encoder."""

import shutil
from importlib.resources import files

import pytest
import sentencepiece
import tiktoken
from gguf import TokenType
from huggingface_hub import hf_hub_download
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from tiktoken.load import data_gym_to_mergeable_bpe_ranks
from tiktoken_ext.openai_public import r50k_pat_str
from tokenizers import Tokenizer

from tests.checkpoint.making import HEAD, save, save_gguf, tokenizer_of

MISTRAL, META = files("mistral_common") / "data", files("llama_models")
TEXTS = [
    "The cat sat on the mat, and it's 1234567 o'clock. I'LL go.",
    " leading space,  two spaces and a trailing one ",
    "def fooBar(x):\n\treturn x**2  # HTTPServer\r\n\n\n        //done/\n",
    "Grüße, naïve café. Привет, мир! 漢字とかな 🙂👩‍👩‍👧 नमस्ते दुनिया مرحبا ﬁ ①",
]


def alone(path):
    """The encoder and the vocabulary of a file that is given without a model."""
    tokenizer = tokenizer_of(path)
    return tokenizer.encoder, tokenizer.vocabulary(None)[0]


def ids_of(encoder):
    return [encoder.encode(text, add_special_tokens=False).ids for text in TEXTS]


def unreachable(vocabulary):
    return set(vocabulary.is_kind("unreachable").nonzero()[0].tolist())


def missed_by(encode, vocabulary):
    """The tokens of text that a maker's encoder does not give for their own text."""
    ids = vocabulary.is_kind("text", "unreachable").nonzero()[0].tolist()
    return {i for i in ids if encode(vocabulary.text_of(i)) != [i]}


@pytest.mark.parametrize(
    ("file", "saved_as"),
    [
        ("tokenizer.model.v1", "tokenizer.model"),
        ("mistral_instruct_tokenizer_241114.model.v7", "mistral (1).bin"),
    ],
)
def test_mistrals_sentencepiece(tmp_path, file, saved_as):
    maker = sentencepiece.SentencePieceProcessor(str(MISTRAL / file))
    encoder, vocabulary = alone(shutil.copy(MISTRAL / file, tmp_path / saved_as))
    assert len(vocabulary) == len(maker)
    assert ids_of(encoder) == maker.encode(TEXTS)
    assert encoder.encode("a").ids[0] == maker.bos_id()
    special = [maker.is_control(i) or maker.is_unknown(i) for i in range(len(maker))]
    assert vocabulary.is_kind("special").tolist() == special
    settings = ModelProto.FromString(maker.serialized_model_proto())
    settings.normalizer_spec.add_dummy_prefix = False
    inside_a_text = sentencepiece.SentencePieceProcessor(model_proto=settings.SerializeToString())
    assert unreachable(vocabulary) == missed_by(inside_a_text.encode, vocabulary)
    assert len(unreachable(vocabulary)) < 130

    encoder.save(str(tmp_path / "converted.json"))
    assert unreachable(alone(tmp_path / "converted.json")[1]) == unreachable(vocabulary)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_mistrals_tekken():
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    path = MISTRAL / "tekken_240911.json"
    maker = Tekkenizer.from_file(str(path))
    encoder, vocabulary = alone(path)
    assert ids_of(encoder) == [maker.encode(text, bos=False, eos=False) for text in TEXTS]
    assert encoder.encode("a").ids == maker.encode("a", bos=True, eos=False)
    first = maker.num_special_tokens
    assert vocabulary.texts[:first] == maker.vocab()[:first]
    assert vocabulary.is_kind("special").sum() == first
    assert vocabulary.tokens[first:] == list(
        map(maker.id_to_byte_piece, range(first, maker.n_words))
    )
    assert unreachable(vocabulary) == missed_by(lambda t: maker.encode(t, False, False), vocabulary)


@pytest.mark.parametrize("family", ["llama3", "llama4"])
def test_metas_tiktoken_files(family):
    module = __import__(f"llama_models.{family}.tokenizer", fromlist=["Tokenizer"])
    path = META / family / "tokenizer.model"
    maker = module.Tokenizer(path).model
    encoder, vocabulary = alone(path)
    assert ids_of(encoder) == list(map(maker.encode_ordinary, TEXTS))
    assert vocabulary.tokens == maker.decode_tokens_bytes(range(len(maker.token_byte_values())))
    assert unreachable(vocabulary) == missed_by(maker.encode_ordinary, vocabulary)


def test_mistrals_sentencepiece_in_a_gguf(tmp_path):
    path = MISTRAL / "tokenizer.model.v1"
    maker = sentencepiece.SentencePieceProcessor(str(path))
    pieces = ModelProto.FromString(maker.serialized_model_proto()).pieces
    metadata = {
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": [one.piece for one in pieces],
        "tokenizer.ggml.scores": [one.score for one in pieces],
        "tokenizer.ggml.token_type": [TokenType(one.type).value for one in pieces],
    }
    encoder, vocabulary = alone(save_gguf(tmp_path / "vocabulary.gguf", {}, settings=metadata))
    assert ids_of(encoder) == maker.encode(TEXTS)
    assert len(unreachable(vocabulary)) == 125


def with_only(folder, model, *names, **config):
    """A checkpoint with some of a published tokenizer's files, and no tokenizer.json."""
    save(folder, {"lm_head.weight": HEAD}, **config)
    return [shutil.copy(hf_hub_download(model, name), folder / name) for name in names]


def test_googles_unigram(hub, tmp_path):
    (path,) = with_only(tmp_path, "google/flan-t5-small", "spiece.model", model_type="t5")
    maker = sentencepiece.SentencePieceProcessor(str(path))
    assert ids_of(tokenizer_of(tmp_path).encoder) == maker.encode(TEXTS)


def test_openais_vocabulary_and_merges(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    paths = with_only(tmp_path, "openai-community/gpt2", "merges.txt", "vocab.json")
    ranks = data_gym_to_mergeable_bpe_ranks(*map(str, paths))
    maker = tiktoken.Encoding(
        "gpt2", pat_str=r50k_pat_str, mergeable_ranks=ranks, special_tokens={}
    )
    encoder, vocabulary = alone(tmp_path)
    assert ids_of(encoder) == list(map(maker.encode_ordinary, TEXTS))
    assert vocabulary.tokens[:-1] == maker.decode_tokens_bytes(range(len(ranks)))
    assert unreachable(vocabulary) == missed_by(maker.encode_ordinary, vocabulary)


def test_googles_wordpiece(hub, tmp_path):
    model = "google-bert/bert-base-uncased"
    with_only(tmp_path, model, "vocab.txt")
    published = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    assert ids_of(tokenizer_of(tmp_path).encoder) == ids_of(published)
