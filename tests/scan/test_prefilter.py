"""A scan finds exactly what tokenising everything finds."""

import json
import random
import tracemalloc
from collections import Counter, defaultdict
from functools import cache

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.checkpoint.tokenizer.loading import from_memory, load_tokenizer
from lmhead_tui.features.scan import occurrences
from lmhead_tui.features.scan.occurrences import Finder
from lmhead_tui.features.scan.prefilter import SEPARATOR, Prefilter
from lmhead_tui.progress import silent
from lmhead_tui.reading import data
from lmhead_tui.reading.data import DataFile
from lmhead_tui.reading.texts import check_texts

PROSE = "".join(next(text.passages(3000)) for text in check_texts((), silent))
WORDS = PROSE.split()
ODD = [
    *"\n\t\x00\x04\x1c\x7f\xa0\u3000\u200b\u200d\u0301\u0308\xadéÉ漢字ßİΣﬁ①ｃ▁Ġ“—🙂한\u1112\u1161",
    *("  ", "   ", "\n\n", " \n", "e\u0301", "``", "''", "'s", "12345", "x" * 120, "##", "<0x61>"),
    *("<s>", "<unk>", "<mask>", "</s>", "<|endoftext|>", "<|im_end|>", "New York", "NEW  york"),
]
SPACES = [norm.Prepend("▁"), norm.Replace(" ", "▁")]
BYTES = pre.ByteLevel(add_prefix_space=False)
KINDS = {
    "bytes": ("bpe", [], BYTES),
    "bytes, a space first": ("bpe", [], pre.Sequence([pre.Punctuation(), pre.ByteLevel()])),
    "bytes, NFC": ("bpe", [norm.NFC()], BYTES),
    "bytes, folded": ("bpe", [norm.NFKD(), norm.StripAccents(), norm.Lowercase()], BYTES),
    "across words": ("bpe", [], pre.ByteLevel(add_prefix_space=False, use_regex=False)),
    "fixed length": ("bpe", [], pre.Sequence([pre.FixedLength(7), BYTES])),
    "rewriting": ("bpe", [norm.Replace(Regex("e [a-m]"), "q")], BYTES),
    "fallback bytes": ("fallback", SPACES, None),
    "word ends": ("ends", [norm.Replace(Regex(r"\s+"), " "), norm.Lowercase()], pre.Whitespace()),
    "unigram": (
        "unigram",
        [norm.Nmt(), norm.NFKC(), norm.Replace("``", '"'), norm.Replace(Regex(" {2,}"), " ")],
        pre.Metaspace(),
    ),
    "wordpiece": ("wordpiece", [norm.BertNormalizer()], pre.BertPreTokenizer()),
}


@cache
def trained(kind):
    family, normalisers, splitter = KINDS[kind]
    options = {"vocab_size": 700, "show_progress": False, "special_tokens": ["<unk>", "<s>"]}
    model, trainer, decoder = {
        "bpe": lambda: (
            models.BPE(),
            trainers.BpeTrainer(initial_alphabet=BYTES.alphabet(), **options),
            decoders.ByteLevel(),
        ),
        "fallback": lambda: (
            models.BPE(unk_token="<unk>", byte_fallback=True),
            trainers.BpeTrainer(**options),
            decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback()]),
        ),
        "ends": lambda: (
            models.BPE(unk_token="<unk>", end_of_word_suffix="</w>"),
            trainers.BpeTrainer(end_of_word_suffix="</w>", **options),
            decoders.BPEDecoder(),
        ),
        "unigram": lambda: (
            models.Unigram(),
            trainers.UnigramTrainer(unk_token="<unk>", **options),
            decoders.Metaspace(),
        ),
        "wordpiece": lambda: (
            models.WordPiece(unk_token="<unk>"),
            trainers.WordPieceTrainer(**options),
            decoders.WordPiece(),
        ),
    }[family]()
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = norm.Sequence(normalisers) if normalisers else None
    tokenizer.pre_tokenizer, tokenizer.decoder = splitter, decoder
    lines = WORDS if family == "fallback" else PROSE.split("\n")
    tokenizer.train_from_iterator([*lines, *["é", "漢字", "a\n\n", "a    b"] * 20], trainer)
    if family == "fallback":
        whole = json.loads(tokenizer.to_str())
        pieces = whole["model"]["vocab"]
        pieces |= {f"<0x{byte:02X}>": len(pieces) + byte for byte in range(256)}
        tokenizer = Tokenizer.from_str(json.dumps(whole))
    if kind == "bytes":
        tokenizer.post_processor = processors.ByteLevel(trim_offsets=True)
    tokenizer.add_special_tokens([AddedToken("<mask>", lstrip=True, rstrip=True)])
    tokenizer.add_tokens(["New York"])
    return with_vocabulary(from_memory(tokenizer))


def with_vocabulary(source):
    return source.encoder, source.vocabulary(source.encoder.get_vocab_size())[0]


def some_text(rng, words):
    def one():
        word = rng.choice(WORDS)
        cut = rng.randrange(len(word) + 1)
        return rng.choices(
            [
                f" {word}",
                word,
                f" {word.upper()}",
                rng.choice(ODD),
                f" {word[:cut]}{rng.choice(ODD)}{word[cut:]}",
            ],
            [10, 1, 1, 4, 2],
        )[0]

    return "".join(one() for _ in range(rng.randrange(1, words)))


def check_same_finds(encoder, vocabulary, folder, seed, rounds):
    """Records and plain text, with a few tokens sought: common ones, rare ones and single bytes."""
    rng = random.Random(seed)
    strings = [some_text(rng, 30) for _ in range(40)]
    plain = "a" + some_text(rng, 600)
    (folder / "a.jsonl").write_text("".join(json.dumps(one) + "\n" for one in strings))
    (folder / "a.txt").write_text(plain, "utf-8")
    whole = encoder.encode(plain, add_special_tokens=False)
    every = {
        "a.jsonl": [
            (token, line)
            for line, one in enumerate(encoder.encode_batch(strings, add_special_tokens=False), 1)
            for token in one.ids
        ],
        "a.txt": [
            (token, 1 + plain.count("\n", 0, start))
            for token, (start, _) in zip(whole.ids, whole.offsets, strict=True)
        ],
    }
    present = sorted({token for pairs in every.values() for token, _ in pairs})
    rng.shuffle(present)
    for turn in range(rounds):
        wanted = {*present[turn::rounds][:25], *rng.sample(range(len(vocabulary)), 3)}
        finder = Finder(encoder, vocabulary, wanted)
        for name, pairs in every.items():
            found, _ = finder.find(DataFile(str(folder / name)).passages(), None)
            lines = defaultdict(set)
            for token, line in pairs:
                lines[token].add(line)
            counts = Counter(token for token, _ in pairs if token in wanted)
            assert {token: one.count for token, one in found.items()} == counts, (name, turn)
            assert all(set(one.lines) == lines[token] for token, one in found.items()), (name, turn)


@pytest.mark.parametrize("kind", KINDS)
def test_counts_and_lines_are_those_of_tokenising_everything(tmp_path, kind):
    check_same_finds(*trained(kind), tmp_path, seed=0, rounds=24)


@pytest.mark.parametrize("name", ["openai-community/gpt2", "google/flan-t5-small"])
def test_so_they_are_with_real_tokenizers(hub, tmp_path, name):
    source = load_tokenizer(locate(name), ReadOptions())
    check_same_finds(*with_vocabulary(source), tmp_path, seed=1, rounds=12)


@pytest.mark.parametrize("kind", ["bytes", "fallback bytes", "unigram"])
def test_passages_and_batches_change_nothing(tmp_path, monkeypatch, kind):
    monkeypatch.setattr("lmhead_tui.reading.files._BLOCK", 700)
    monkeypatch.setattr(data, "_MARGIN", 300)
    monkeypatch.setattr(occurrences, "_BATCH_CHARACTERS", 500)
    monkeypatch.setattr(occurrences, "_MOST_REMEMBERED", 5)
    check_same_finds(*trained(kind), tmp_path, seed=2, rounds=4)


@pytest.mark.parametrize(
    "kind", ["bytes", "bytes, folded", "fallback bytes", "word ends", "unigram", "wordpiece"]
)
def test_only_the_words_around_a_match_are_tokenised(kind):
    encoder, vocabulary = trained(kind)
    wanted = {encoder.token_to_id(piece) for piece in ("<s>", "<0x65>", "<0x20>")} - {None}
    block = SEPARATOR + b"the cat sat on<s>it mat and the dog did not" + SEPARATOR
    starts, ends = Prefilter(encoder, vocabulary, wanted).spans(block)
    assert [block[a:b] for a, b in zip(starts, ends, strict=True)] == [b" on<s>it"]


@pytest.mark.parametrize(
    ("name", "start", "item", "end"),
    [("one-line.txt", "", " w<s>", ""), ("one-line.json", "[", '{"a": "w<s>"}, ', "{}]")],
)
def test_memory_does_not_grow_with_the_file(tmp_path, name, start, item, end):
    encoder, vocabulary = trained("bytes")
    item = item.replace("w", "long " * 400)
    peaks = []
    for count in (500, 4000):
        (tmp_path / name).write_text(start + item * count + end)
        finder = Finder(encoder, vocabulary, {marker := encoder.token_to_id("<s>")})
        tracemalloc.start()
        found, _ = finder.find(DataFile(str(tmp_path / name)).passages(), 20)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert found[marker].count == count
    assert peaks[1] < 1.2 * peaks[0]
