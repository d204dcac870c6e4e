import base64
import codecs
import io
import shutil

import pytest
import sentencepiece
import tiktoken
from tokenizers import pre_tokenizers

from lmhead_tui.checkpoint.tokenizer.loading import from_memory
from lmhead_tui.errors import LmheadError
from tests.checkpoint.making import listing, tokenizer_of, write_json
from tests.tiny import byte_level_tokenizer, tiny_tokenizer

RANKED = [*(bytes([byte]) for byte in range(256)), b" c", b"at", b" cat", b"\xe6\xbc"]


def encoded(token):
    return base64.b64encode(token).decode()


def test_tokens_named_only_in_the_configs(tmp_path):
    tokenizer = byte_level_tokenizer([" end", " pad"], ["<turn>", "<think>"])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    size = tokenizer.get_vocab_size()
    numbered = {size: "<image>", size + 1: "<tool>", size + 2: "<mask>", size + 5: "<stray>"}
    config = {
        "added_tokens_decoder": {
            i: {"content": content, "special": content == "<image>"}
            for i, content in numbered.items()
        },
        "eos_token": {"content": "Ġend"},
        "mask_token": "<mask>",
        "bos_token": "<absent>",
        "add_bos_token": True,
    }
    write_json(tmp_path / "tokenizer_config.json", config)
    write_json(tmp_path / "special_tokens_map.json", {"additional_special_tokens": ["<turn>"]})
    rows = listing(tokenizer_of(tmp_path), size + 4)
    assert rows[tokenizer.token_to_id("Ġend")][1] == "special"
    added = tokenizer_of(tmp_path).vocabulary(size + 4)[0].added
    assert added[size - 3 :].tolist() == [*[True] * 6, False]
    assert not added[:256].any()
    assert rows[size - 3 :] == [
        (b"<turn>", "special"),
        (b"<think>", "text"),
        (b"<|endoftext|>", "special"),
        (b"<image>", "special"),
        (b"<tool>", "text"),
        (b"<mask>", "special"),
        (b"", "padding"),
    ]


def test_settings_for_training_do_not_change_what_is_reachable(tmp_path, tiny_model):
    tokenizer = tiny_tokenizer()
    tokenizer.enable_padding(length=8)
    tokenizer.model.dropout = 0.9
    (tmp_path / "tokenizer.json").write_bytes(codecs.BOM_UTF8 + tokenizer.to_str().encode())
    assert listing(tokenizer_of(tmp_path), 450) == listing(tokenizer_of(tiny_model), 450)


@pytest.mark.parametrize("named", ["", "tokenizer.json", "tokenizer_config.json", "mine.JSON"])
def test_another_tokenizer_can_be_named(tmp_path, tiny_model, named):
    for name in ("tokenizer.json", "mine.JSON"):
        byte_level_tokenizer([f" {name[:4]}"]).save(str(tmp_path / name))
    write_json(tmp_path / "tokenizer_config.json", {})
    tokens = dict(listing(tokenizer_of(tiny_model, tokenizer=str(tmp_path / named)), 300))
    assert (b" mine" if named == "mine.JSON" else b" toke") in tokens


def test_a_missing_tokenizer_names_the_remedy(tmp_path):
    with pytest.raises(LmheadError, match=r"holds no tokenizer\. Name one with --tokenizer"):
        tokenizer_of(tmp_path)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("tokenizer.json", "version https://git-lfs.github.com/spec/v1", "git-lfs pointer"),
        ("tokenizer.model", "version https://git-lfs.github.com/spec/v1", "git-lfs pointer"),
        ("tokenizer.json", '{"model": {"vocab": {"a"', "is cut off"),
        (
            "tokenizer.json",
            '{"model": {"type": "BPE", "vocab": {}, "merges": ["poker x"]}}',
            "valid",
        ),
        ("tokenizer.model", "poker x y", "cannot load the tokenizer"),
        ("sentencepiece.bpe.model", "", "no config.json says which"),
    ],
)
def test_a_damaged_tokenizer_is_named_and_no_token_is_quoted(tmp_path, file, content, message):
    (tmp_path / file).write_text(content)
    with pytest.raises(LmheadError, match=message) as caught:
        tokenizer_of(tmp_path)
    assert "poker" not in str(caught.value)


def train_sentencepiece(path, **settings):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["the cat sat on the mat", "that hat is the cat's"] * 5),
        model_writer=model,
        hard_vocab_limit=False,
        minloglevel=2,
        **settings,
    )
    path.write_bytes(model.getvalue())
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


@pytest.mark.parametrize(
    ("file", "config"),
    [
        ("tokenizer.model", {"model_type": "llama"}),
        ("tokenizer.model", {}),
        ("tokenizer.model.v3", {}),
    ],
)
def test_sentencepiece(tmp_path, file, config):
    raw = train_sentencepiece(tmp_path / file, model_type="bpe", vocab_size=290, byte_fallback=True)
    write_json(tmp_path / "config.json", config)
    tokenizer = tokenizer_of(tmp_path)
    rows = listing(tokenizer, len(raw))
    assert rows[raw.piece_to_id("▁cat")] == (b" cat", "text")
    assert rows[raw.piece_to_id("at")] == (b"at", "text")
    assert rows[raw.piece_to_id("<0xE6>")] == (b"\xe6", "byte")
    assert rows[:3] == [(b"<unk>", "special"), (b"<s>", "special"), (b"</s>", "special")]
    assert bool(tokenizer.notes) == (not config)


def test_xlm_r_ids_are_sentencepieces_plus_one(tmp_path):
    raw = train_sentencepiece(tmp_path / "sentencepiece.bpe.model", vocab_size=30)
    write_json(tmp_path / "config.json", {"model_type": "xlm-roberta"})
    tokens = [token for token, _ in listing(tokenizer_of(tmp_path), len(raw) + 2)]
    pieces = [raw.id_to_piece(i).replace("▁", " ").encode() for i in range(3, len(raw))]
    assert tokens == [b"<s>", b"<pad>", b"</s>", b"<unk>", *pieces, b"<mask>"]


def test_a_named_vocabulary_wins_over_the_tokenizer_json_beside_it(tmp_path, tiny_model):
    raw = train_sentencepiece(tmp_path / "other.model", model_type="bpe", vocab_size=30)
    shutil.copy(tiny_model / "tokenizer.json", tmp_path)
    tokenizer = tokenizer_of(tiny_model, tokenizer=str(tmp_path / "other.model"))
    assert listing(tokenizer, 30)[raw.piece_to_id("▁the")] == (b" the", "text")


@pytest.mark.parametrize("file", ["tokenizer.model", "tiktoken.model", "acme.tiktoken"])
def test_tiktoken(tmp_path, file):
    lines = [f"{encoded(token)} {rank}\n" for rank, token in enumerate(RANKED)]
    (tmp_path / file).write_text("".join(lines))
    special = {"261": {"content": "<|eot|>", "special": True}}
    write_json(tmp_path / "tokenizer_config.json", {"added_tokens_decoder": special})
    rows = listing(tokenizer_of(tmp_path), 263)
    assert [token for token, _ in rows[:260]] == RANKED
    assert rows[258:260] == [(b" cat", "text"), (b"\xe6\xbc", "byte")]
    assert rows[261:] == [(b"<|eot|>", "special"), (b"", "padding")]


def tekken_of(special):
    return {
        "config": {
            "pattern": r" ?\p{L}+|.|\n",
            "default_vocab_size": len(RANKED) + len(special),
            "default_num_special_tokens": len(special),
            "version": "v7",
        },
        "vocab": [{"rank": i, "token_bytes": encoded(token)} for i, token in enumerate(RANKED)],
        "special_tokens": [
            {"rank": i, "token_str": text, "is_control": True} for i, text in enumerate(special)
        ],
    }


@pytest.mark.parametrize("config", [{}, {"model_type": "mistral"}])
def test_tekken_puts_its_special_tokens_first(tmp_path, config):
    special = ["<unk>", "<s>", "</s>", "[INST]"]
    write_json(tmp_path / "tekken.json", tekken_of(special))
    write_json(tmp_path / "config.json", config)
    rows = listing(tokenizer_of(tmp_path), 264)
    assert rows[:4] == [(text.encode(), "special") for text in special]
    assert [token for token, _ in rows[4:]] == RANKED


@pytest.mark.parametrize("config", [{}, {"model_type": "gpt2"}])
def test_vocab_and_merges(tmp_path, config):
    original = byte_level_tokenizer([" cat", " dog"])
    original.model.save(str(tmp_path))
    write_json(tmp_path / "config.json", config)
    assert listing(tokenizer_of(tmp_path), 270) == listing(from_memory(original), 270)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("config", "kind"), [({}, "text"), ({"model_type": "bert"}, "unreachable")]
)
def test_wordpiece(tmp_path, config, kind, newline):
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    (tmp_path / "vocab.txt").write_text("\n".join([*special, "cat", "##s", "Cat"]), newline=newline)
    write_json(tmp_path / "config.json", config)
    assert listing(tokenizer_of(tmp_path), 8) == [
        *((text.encode(), "special") for text in special),
        (b" cat", "text"),
        (b"s", "text"),
        (b" Cat", kind),  # BERT's config lowers the case unless it says otherwise.
    ]


def test_a_class_that_finds_none_of_its_files_is_not_an_empty_vocabulary(tmp_path):
    (tmp_path / "vocab.txt").write_text("cat\ndog\n")
    write_json(tmp_path / "config.json", {"model_type": "gpt2"})
    with pytest.raises(LmheadError, match=r"GPT2Tokenizer, which does not read vocab\.txt"):
        tokenizer_of(tmp_path)


OWN_CODE = """
from pathlib import Path
from transformers import PreTrainedTokenizer

Path({witness!r}).touch()


class Own(PreTrainedTokenizer):
    vocab_files_names = dict(vocab_file="words.list")

    def __init__(self, vocab_file, **settings):
        self.words = Path(vocab_file).read_bytes().split(b",")
        super().__init__(**settings)

    vocab_size = property(lambda self: len(self.words))

    def get_vocab(self):
        return dict(zip(self.words, range(len(self.words))))
"""


def test_a_models_own_code_runs_only_when_trusted(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "code")
    )
    monkeypatch.syspath_prepend(tmp_path)  # So that what transformers adds to the path is undone.
    (tmp_path / "own.py").write_text(OWN_CODE.format(witness=str(tmp_path / "ran")))
    (tmp_path / "words.list").write_bytes(b" cat,\xe6,dog")
    auto_map = {"AutoTokenizer": ["own.Own", None]}
    write_json(tmp_path / "tokenizer_config.json", {"auto_map": auto_map})
    with pytest.raises(LmheadError, match="--trust-remote-code"):
        tokenizer_of(tmp_path)
    assert not (tmp_path / "ran").exists()
    tokenizer = tokenizer_of(tmp_path, trust_remote_code=True)
    assert (tmp_path / "ran").exists()
    assert listing(tokenizer, 3) == [(b" cat", "text"), (b"\xe6", "byte"), (b"dog", "text")]


def test_a_tokenizer_in_memory_is_left_as_it_was(tiny_model):
    from transformers import TokenizersBackend

    plain = tiny_tokenizer()
    plain.enable_padding(length=8)
    for tokenizer in (plain, TokenizersBackend(tokenizer_object=plain)):
        assert listing(from_memory(tokenizer), 450) == listing(tokenizer_of(tiny_model), 450)
    assert plain.padding["length"] == 8


def test_a_tokenizer_with_a_step_in_python_is_listed(tiny_model):
    class Own:
        def pre_tokenize(self, text):
            raise NotImplementedError

    tokenizer = tiny_tokenizer()
    tokenizer.pre_tokenizer = pre_tokenizers.PreTokenizer.custom(Own())
    assert listing(from_memory(tokenizer), 450) == listing(tokenizer_of(tiny_model), 450)


def test_a_slow_tokenizer_is_listed_with_a_note():
    from transformers import ByT5Tokenizer

    tokenizer = from_memory(ByT5Tokenizer(extra_ids=0))
    rows = listing(tokenizer, 259)
    assert rows[1] == (b"</s>", "special")
    assert [token for token, _ in rows[3:]] == RANKED[:256]
    assert "not looked for" in tokenizer.vocabulary(259)[1][0]


def test_a_tiktoken_encoding_in_memory():
    ranks = {token: rank for rank, token in enumerate(RANKED)}
    encoding = tiktoken.Encoding(
        "tiny", pat_str=".+", mergeable_ranks=ranks, special_tokens={"<end>": 261}
    )
    assert listing(from_memory(encoding), 262)[258:] == [
        (b" cat", "text"),
        (b"\xe6\xbc", "byte"),
        (b"", "padding"),
        (b"<end>", "special"),
    ]


def test_what_is_no_tokenizer_is_refused():
    with pytest.raises(LmheadError, match="A str is not a tokenizer"):
        from_memory("gpt2")
