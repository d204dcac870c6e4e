from hypothesis import given
from hypothesis import strategies as st

from lmhead_tui.vocabulary.search import search_typed
from lmhead_tui.vocabulary.table import Vocabulary

TEXT = st.text("aAß漢 \0", max_size=4)


@given(st.lists(TEXT.map(str.encode) | st.binary(max_size=3), min_size=1), TEXT)
def test_typed_text_is_found_inside_one_token_in_any_case(tokens, query):
    vocabulary = Vocabulary.from_tokens(tokens, ["text"] * len(tokens))
    expected = [query.casefold() in text.casefold() for text in vocabulary.texts]
    assert search_typed(vocabulary, query).tolist() == expected
