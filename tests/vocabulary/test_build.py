from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers

from lmhead_tui.vocabulary.build import TokenList, build_vocabulary
from tests.tiny import END, byte_level_tokenizer


def build(encoder, rows):
    vocabulary, notes = build_vocabulary(TokenList.of(encoder, rows), encoder, rows)
    return [(vocabulary.bytes_of(i), vocabulary.kind_of(i)) for i in range(rows)], notes


def test_each_row_gets_its_bytes_and_its_kind():
    encoder = byte_level_tokenizer(["ab", " é"], added=["Ġraw", "  "])
    rows, notes = build(encoder, 263)
    assert rows[256:] == [
        (b"ab", "text"),
        (b" \xc3", "byte"),
        (" é".encode(), "text"),
        ("Ġraw".encode(), "text"),
        (b"  ", "text"),
        (END.encode(), "special"),
        (b"", "padding"),
    ]
    assert notes == ()


def test_repeated_bytes_and_holes_are_keyed_by_id():
    vocab = {"<unk>": 0, "a": 1, "<0x61>": 2, "▁": 4, "▁▁": 5}
    encoder = Tokenizer(models.BPE(vocab, [], unk_token="<unk>", byte_fallback=True))
    encoder.normalizer = normalizers.Replace(" ", "▁")
    encoder.add_tokens(["▁▁"])
    assert build(encoder, 6)[0] == [
        (b"<unk>", "special"),
        (b"a", "text"),
        (b"a", "unreachable"),
        (b"", "padding"),
        (b" ", "text"),
        (b"  ", "text"),
    ]


def test_tokens_past_the_head_are_dropped_with_a_note():
    rows, notes = build(byte_level_tokenizer(["abcd"], added=["<a>"]), 257)
    assert rows[-1] == (b"ab", "text")
    assert notes == ("The head has no row for 4 of the tokenizer's tokens, which are dropped.",)


def test_a_head_far_longer_than_its_tokenizer_is_pointed_out():
    _, (note,) = build(byte_level_tokenizer([]), 1000)
    assert note.startswith("743 of the head's 1,000 rows have no token")


@given(st.lists(st.none() | st.binary(max_size=5)), st.integers(1, 12))
def test_any_bytes_are_kept_exactly(tokens, rows):
    vocabulary, notes = build_vocabulary(TokenList(tokens, special={0}), None, rows)
    assert len(vocabulary) == rows
    assert "Unreachable tokens were not looked for" in notes[0]
    for i, token in enumerate([*tokens, *[None] * rows][:rows]):
        assert vocabulary.bytes_of(i) == (token or b"")
        if token is None:
            assert vocabulary.kind_of(i) == "padding"
        elif i:
            whole = token.decode(errors="ignore").encode() == token
            assert vocabulary.kind_of(i) == ("text" if whole else "byte")
