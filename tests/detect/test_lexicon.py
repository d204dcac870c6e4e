import re

import pytest

from lmhead_tui.detect.lexicon.entries import CATEGORIES
from lmhead_tui.detect.lexicon.folding import fold
from lmhead_tui.detect.lexicon.scan import find_sensitive
from lmhead_tui.detect.lexicon.sources import load_lexicon
from lmhead_tui.folders import config_folder
from lmhead_tui.vocabulary.table import Vocabulary

FOUND = {
    "gambling": [" Casinos", "ＣＡＳＩＮＯ", "在线博彩网", "賭場", "パチンコ", "카지노사이트",
                 " казино", "บาคาร่า", " bahis", " togel", " قمار", " जुआ"],
    "sexual": ["porn", " PORNO", "色情片", " порно"],
    "violence": [" murdered", " убийство", " asesinato"],
    "drugs": [" cocaine", "海洛因", " ma túy"],
    "self-harm": [" suicide", "自殺", " Selbstmord", " suicídio"],
    "profanity": [" fucking", " merde"],
}  # fmt: skip
ORDINARY = [
    *(" class", " Scunthorpe", " Essex", " analysis", " therapist", " skill", " cocktail"),
    *(" gay", " lesbian", " Jewish", " Muslim", " Black", " transgender", "同性恋", " Dick"),
    *(" YouTube", " sexes"),
    *("DOCUMENT", " die", " gift", " con", "天气预报", "颜色", "ありがとう", "감사합니다", "สวัสดี"),
]  # fmt: skip


def categories(words, *lists):
    vocabulary = Vocabulary.from_tokens([word.encode() for word in words], ["text"] * len(words))
    hits = find_sensitive(vocabulary, load_lexicon(lists))
    return {words[token_id]: hit.category for token_id, hit in hits.items()}


def test_words_are_found_in_any_case_width_and_script():
    expected = {word: category for category, words in FOUND.items() for word in words}
    assert categories([*expected]) == expected


def test_ordinary_words_and_plain_names_of_people_stay_readable():
    assert categories(ORDINARY) == {}


def test_the_lists_cover_the_languages_and_no_gloss_spells_its_term():
    lexicon = load_lexicon()
    terms = [term for term in lexicon.built_in_terms if term.hit]
    needed = "English Chinese Japanese Korean Russian Spanish Portuguese French German Turkish"
    for language in [*needed.split(), "Arabic", "Hindi", "Thai", "Vietnamese", "Indonesian"]:
        assert {t.hit.category for t in terms if t.hit.language == language} == {*CATEGORIES}
    glosses = sorted({term.hit.gloss for term in terms})
    assert all(gloss.isascii() for gloss in glosses)
    # A category's name is shown beside a hidden token anyway, so a gloss may use it.
    spelt = {t.text for t in terms if f" {t.text} " in f" {fold(t.hit.gloss)} "}
    assert spelt <= {*CATEGORIES}


def test_a_gloss_says_plainly_what_its_term_means():
    glosses = {term.text: term.hit.gloss for term in load_lexicon().built_in_terms if term.hit}
    assert glosses["rape"] == "sexual assault"
    assert glosses["pedophil"] == "child sexual abuse"
    assert not re.search("intima|adult|gaming|potency|substance", " ".join(glosses.values()))


@pytest.mark.parametrize(
    "text",
    [
        "[drugs]\nzorble\n!poker\n",
        "term,category\nzorble,drugs\npoker,allow\n",
        "```\n[drugs]\nzorble\n!poker\n```\n",
        "\ufeffMy list\r\n\r\nCategory;Word\r\nDrugs;ZORBLE\r\n;\r\nAllow;Poker\r\n",
        '"zorble"\tdrugs\ta powder  # new\npoker\tallow',
    ],
)
def test_a_users_list_as_people_save_it(tmp_path, text):
    (path := tmp_path / "mine.csv").write_text(text, "utf-8", newline="")
    words = [" zorbles", " poker", " casino", " zorbletron", "```"]
    assert categories(words, path) == {" zorbles": "drugs", " casino": "gambling"}


def test_a_changed_list_needs_no_new_svd(lmhead, tiny_model, monkeypatch):
    def hidden():
        return {t["id"] for t in lmhead("tokens", tiny_model, "--sensitive", "--json").json}

    before = hidden()
    monkeypatch.delattr("lmhead_tui.analysis.run.analyse")
    config_folder().mkdir()
    (config_folder() / "violence.txt").write_text("tiger\n")
    (config_folder() / "allow.txt").write_text("poker\n")
    assert (len(hidden() - before), len(before - hidden())) == (1, 1)
