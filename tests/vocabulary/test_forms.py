import numpy as np
import pytest

from lmhead_tui.errors import LmheadError
from lmhead_tui.vocabulary.forms import classify_forms
from lmhead_tui.vocabulary.search import search_pattern, search_typed
from lmhead_tui.vocabulary.table import Vocabulary

CLUSTERS = {
    "digits": ["10", " 42", "1999"],
    "punctuation": ["!?", " ...", "—"],
    "capitals": [" USA", "NATO", "OK"],
    "capitalised": [" Paris", "London", " Rome"],
    "code": ["getValue", "_id", ".append"],
    "Cyrillic": [" дом", " кот", " мир"],
    "Hiragana": ["こんにちは", "の魔", "です"],
}
WORDS = [word for cluster in CLUSTERS.values() for word in cluster] + [" plain"] * 60


def vocabulary_of(words):
    return Vocabulary.from_tokens([word.encode() for word in words], ["text"] * len(words))


def found(mask):
    return [WORDS[place] for place in np.flatnonzero(mask)]


def test_a_cluster_is_labelled_by_its_form():
    clusters = np.array([*np.arange(3 * len(CLUSTERS)).reshape(-1, 3), [0, 4, 30], [30, 31, 32]])
    labels = classify_forms(vocabulary_of(WORDS)).cluster_labels(clusters)
    assert labels.tolist() == [*CLUSTERS, "", ""]


def test_the_make_up_counts_scripts_and_finds_their_longest_tokens():
    shares = {share.script: share for share in classify_forms(vocabulary_of(WORDS)).make_up(1)}
    assert {script: share.count for script, share in shares.items()} == {
        "Latin": 69,
        "Common": 6,
        "Cyrillic": 3,
        "Hiragana": 3,
    }
    assert shares["Hiragana"].longest == [WORDS.index("こんにちは")]


@pytest.mark.parametrize(
    ("query", "words"),
    [("paris", [" Paris"]), ("·ДОМ", [" дом"]), ("#1", [" 42"]), ("/^\\d+$/", ["10", "1999"])],
)
def test_a_typed_search_takes_text_an_id_or_a_pattern(query, words):
    assert found(search_typed(vocabulary_of(WORDS), query)) == words


def test_a_bad_pattern_is_explained():
    with pytest.raises(LmheadError, match="backslash"):
        search_pattern(vocabulary_of(WORDS), "[")
