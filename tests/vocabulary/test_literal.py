import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmhead_tui.vocabulary.literal import literal, literal_token


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (" a b", "·a·b"),
        ("\x1b[31m", "\\x1b[31m"),
        ("\x9b2J", "\\u009b2J"),
        ("\u202eabc", "\\u202eabc"),
        ("\n\t", "\\n\\t"),
        ("\u00a0\u200b", "\\u00a0\\u200b"),
        ("\u0301", "\\u0301"),
        ("·", "\\u00b7"),
        ("[/INST]漢字שלום", "[/INST]漢字שלום"),
        ("e\u0301", "e\u0301"),
    ],
)
def test_a_token_is_drawn_literally(text, shown):
    assert literal_token(text) == shown


@given(st.text(st.characters(categories=["C", "Z", "M", "L"])))
def test_nothing_that_a_terminal_obeys_gets_through(text):
    for char in literal(text) + literal_token(text):
        assert char == " " or unicodedata.category(char) not in ("Cc", "Cf", "Cs", "Zl", "Zp", "Zs")
