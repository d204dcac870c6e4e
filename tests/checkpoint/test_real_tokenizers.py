"""Each kind of tokenizer, as its maker's package ships it, against the maker's own encoder."""

import shutil
from importlib.resources import files

import pytest
import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from tests.checkpoint.making import tokenizer_of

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
