import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from lmhead_tui.detect.lexicon.user_lists import read_user_list
from lmhead_tui.errors import LmheadError


@pytest.fixture
def read(tmp_path):
    def terms(content, name="mine.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return {term.text: term.hit for term in read_user_list(tmp_path / name).terms}

    return terms


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "- table\n* window\n"),
        ("a.txt", "1. table\n2) window\n"),
        ("a.txt", "# Mine\n- [x] table\n• window  # new\n"),
        ("a.txt", "a) table\n(2) window\n"),
        ("a.txt", "1 table\n2:window\n"),
        ("a.txt", "-table\n-window\n"),
        ("a.txt", "**table**\n“window”\n"),
        ("a.txt", "['table', 'window',]"),
        ("a.txt", "table、window"),
        ("a.txt", "table, table, and window."),
        ("a.txt", "table: profanity\nwindow (profanity)"),
        ("a.txt", "Banned words:\n  - table\n  - window\n"),
        ("a.txt", "table, window"),
        ("a.txt", "table; window; table\n"),
        ("a.txt", "table, window,\nwindow, table\n"),
        ("a.txt", "Profanity:\ntable, window\n"),
        ("a.txt", "table\r\nwindow\r\n".encode("utf-16")),
        ("a.txt", "Words\ntable\nwindow\n"),
        ("a.csv", "word,count\ntable,4\nword,count\nwindow,5\n"),
        ("a.md", "| Term | Gloss |\n| --- | --- |\n| table | |\n| window | |\n"),
        ("a.json", '["table", "window"]'),
        ("a.txt", '{"words": ["table", "window"], "version": 2}'),
        ("a.json", '{"profanity": ["table"], "window": "profanity"}'),
        ("a.jsonl", '{"term": "table", "gloss": null}\n{"Word": "window"}\n'),
    ],
)
def test_terms_as_people_write_them(read, name, content):
    assert read(content, name) == read("table\nwindow\n")
    assert read(content, name)["tables"].category == "profanity"


@pytest.mark.parametrize(
    "content",
    [
        "term,category,tier\nzorble,drugs,Advert\nblarg,hate,\n",
        "zorble,drugs,,advert\nblarg,hate\n",
        "zorble,drugs,advert\nblarg,hate\n",
        "[drugs advert]\nzorble\n[hate]\nblarg\n",
        "[Adverts: Drugs]\nzorble\n[hate, explicit]\nblarg\n",
        '{"drugs": {"advert": ["zorble"]}, "hate": ["blarg"]}',
    ],
)
def test_a_list_sets_a_terms_tier(read, content):
    terms = read(content)
    assert (terms["zorble"].category, terms["zorble"].tier) == ("drugs", "advert")
    assert (terms["blarg"].category, terms["blarg"].tier) == ("hate", "explicit")


@pytest.mark.parametrize(
    "content",
    [
        "drugs: zorble, blarg",
        "## Drugs\nzorble\nblarg",
        "=== drugs ===\nzorble - a pill\nblarg",
        '[["zorble", "drugs"], ["blarg", "drugs"]]',
    ],
)
def test_a_category_as_people_type_it(read, content):
    terms = read(content)
    assert [terms[word].category for word in ("zorble", "blarg")] == ["drugs", "drugs"]


def test_marks_that_belong_to_a_term_stay(read):
    assert {*read("4 20\n1 v\n-ism\na=b")} == {"4 20", "1 v", "-ism", "a=b"}
    assert {"zorble", "drugs"} <= {*read('["zorble", "drugs"]')}


def test_a_workbook_of_one_sheet(tmp_path):
    book = Workbook()
    book.active.append(["Term", "Category"])
    book.active.append(["zorble", "drugs"])
    book.save(tmp_path / "a.xlsx")
    assert read_user_list(tmp_path / "a.xlsx").terms[0].hit.category == "drugs"
    book.create_sheet().append(["blarg"])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(LmheadError, match="only one sheet"):
        read_user_list(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("zorblé".encode("cp1252"), "not UTF-8"),
        ("fine\nzorble,pets", "line 2: its category is not one of"),
        ("a, pets\nzorble, pets", "line 1: its category is not one of"),
        ("[zorble]\nfine", "line 1: its heading is neither a category"),
        ("Zorble:\nfine", "line 1: its heading is neither a category"),
        ("pets: zorble, fine", "line 1: its category is not one of"),
        ('{"zorble": ["fine"]}', "key 1: its heading is neither a category"),
        ("term,tier\nfine,zorble", "line 2: its tier is not one of"),
        ('"zorble,drugs', "a quoted cell does not end"),
        ('"zorble\nfine"', "quote open"),
        ('["fine", true]', "item 2: it is not a term"),
        ("zorble " * 500, "one term a line"),
        ("zorble\n" * 300_000, "over 2,097,152 characters"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_list_is_named_and_never_quoted(read, content, cause):
    with pytest.raises(LmheadError, match=cause) as refused:
        read(content)
    assert "zorble" not in str(refused.value).rpartition("mine.txt")[2]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(
    st.lists(
        st.text(max_size=3) | st.sampled_from([*"\n\r\t,;|\"'#![](){}:=*- 12", "term", "drugs"])
    )
)
def test_any_list_is_read_or_refused(read, pieces):
    try:
        terms = read("".join(pieces))
    except LmheadError as error:
        terms, message = (), str(error)
        assert "mine.txt" in message
    assert all(term.strip() for term in terms)
