import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers

from lmhead_tui.vocabulary.spelling import Spelling, byte_level_piece

BYTE_LEVEL = Spelling(byte_level=True)
SENTENCEPIECE = Spelling(metaspace="▁", byte_pieces=True)
WORDPIECE = Spelling(continuation="##")
WORD_END = Spelling(word_end="</w>")
ALPHABET = sorted(pre_tokenizers.ByteLevel.alphabet())


@pytest.mark.parametrize(
    ("spelling", "piece", "expected"),
    [
        (BYTE_LEVEL, "ĠcatĊ", b" cat\n"),
        (BYTE_LEVEL, "æ¼", b"\xe6\xbc"),
        (BYTE_LEVEL, " é", " é".encode()),
        (BYTE_LEVEL, "<0x41>", b"<0x41>"),
        (SENTENCEPIECE, "▁a▁b", b" a b"),
        (SENTENCEPIECE, "<0xE6>", b"\xe6"),
        (SENTENCEPIECE, "<0xE6>s", b"<0xE6>s"),
        (WORDPIECE, "cat", b" cat"),
        (WORDPIECE, "##s", b"s"),
        (WORDPIECE, "###", b"#"),
        (WORDPIECE, "##", b" ##"),
        (WORD_END, "cat</w>", b"cat "),
        (WORD_END, "cat", b"cat"),
    ],
)
def test_a_piece_spells_its_bytes(spelling, piece, expected):
    assert spelling.bytes_of(piece) == expected


def test_the_alphabet_is_each_byte_once():
    assert sorted(map(BYTE_LEVEL.bytes_of, ALPHABET)) == [bytes([byte]) for byte in range(256)]


@given(st.text(min_size=1))
def test_byte_level_pieces_are_the_librarys(text):
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    ((piece, _),) = splitter.pre_tokenize_str(text)
    assert byte_level_piece(text) == piece
    assert BYTE_LEVEL.bytes_of(piece) == text.encode()


@given(st.text(st.sampled_from(ALPHABET) | st.sampled_from(" \n\xad漢")))
def test_any_piece_decodes_as_the_library_decodes_it(piece):
    assert BYTE_LEVEL.bytes_of(piece).decode(errors="replace") == decoders.ByteLevel().decode(
        [piece]
    )


@given(st.lists(st.sampled_from(["<0x", "E6", ">", "▁", "##", "</w>", "Ġ"]) | st.text()))
def test_no_spelling_loses_a_piece(parts):
    piece = "".join(parts)
    for spelling in (BYTE_LEVEL, SENTENCEPIECE, WORDPIECE, WORD_END):
        assert spelling.bytes_of(piece) or not piece


@pytest.mark.parametrize(
    ("model", "part", "step", "expected"),
    [
        (models.BPE(), "decoder", decoders.ByteLevel(), BYTE_LEVEL),
        (
            models.BPE(),
            "pre_tokenizer",
            pre_tokenizers.Sequence([pre_tokenizers.Digits(), pre_tokenizers.ByteLevel()]),
            BYTE_LEVEL,
        ),
        (
            models.BPE(byte_fallback=True),
            "normalizer",
            normalizers.Replace(" ", "▁"),
            SENTENCEPIECE,
        ),
        (models.Unigram(), "pre_tokenizer", pre_tokenizers.Metaspace(), Spelling(metaspace="▁")),
        (models.WordPiece(), "decoder", decoders.WordPiece(), WORDPIECE),
        (models.BPE(end_of_word_suffix="</w>"), "decoder", decoders.BPEDecoder(), WORD_END),
    ],
)
def test_the_spelling_is_read_from_the_tokenizer(model, part, step, expected):
    tokenizer = Tokenizer(model)
    setattr(tokenizer, part, step)
    assert Spelling.of(tokenizer) == expected


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("Ġ{}", BYTE_LEVEL),
        ("▁{}", SENTENCEPIECE),
        ("##{}", WORDPIECE),
        ("{}</w>", WORD_END),
        ("{}", Spelling()),
    ],
)
def test_a_stray_mark_does_not_sway_the_guess(marked, expected):
    pieces = [*map(str, range(100)), *map(marked.format, range(30)), "Ġa", "▁a", "##a", "a</w>"]
    assert Spelling.guess(pieces) == expected
