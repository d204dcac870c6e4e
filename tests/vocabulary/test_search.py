import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmhead_tui.errors import LmheadError
from lmhead_tui.vocabulary.search import search_pattern, search_typed
from lmhead_tui.vocabulary.table import Vocabulary

TEXT = st.text("aAß漢 \0", max_size=4)


@given(st.lists(TEXT.map(str.encode) | st.binary(max_size=3), min_size=1), TEXT)
def test_typed_text_is_found_inside_one_token_in_any_case(tokens, query):
    vocabulary = Vocabulary.from_tokens(tokens, ["text"] * len(tokens))
    expected = [query.casefold() in text.casefold() for text in vocabulary.texts]
    assert search_typed(vocabulary, query).tolist() == expected


def vocabulary_of(*texts):
    return Vocabulary.from_tokens([text.encode() for text in texts], ["text"] * len(texts))


@pytest.mark.parametrize(
    ("pattern", "ids"),
    [("/a|b|c/", [0, 1, 2, 4]), ("a|c", [0, 2, 4]), ("/", [3, 4]), ("//", [3]), ("/a", [4])],
)
def test_slashes_round_a_pattern_are_dropped(pattern, ids):
    found = search_pattern(vocabulary_of("a", "b", "c", "//", "/a"), pattern)
    assert found.nonzero()[0].tolist() == ids


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        (r"(.|\w|\S|\D|[a-z]|[^!]|[^?]|[^#])*(?<!.)", "too long"),
        ("((a{1000}){1000}){1000}", "repeat counts"),
        ("(?x)((a{1 000}){1 000}){1 000}", "repeat counts"),
        ("a" * 1001, "up to 1,000 characters"),
    ],
    ids=["backtracking", "nested counts", "spaced counts", "length"],
)
def test_a_runaway_pattern_is_refused(pattern, cause):
    with pytest.raises(LmheadError, match=cause):
        search_pattern(vocabulary_of("abcdefghijklmno"), pattern)
