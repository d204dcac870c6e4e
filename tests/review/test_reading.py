import gzip
import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from lmhead_tui.errors import LmheadError
from lmhead_tui.reading.cells import from_markdown, from_spreadsheet, to_markdown, to_spreadsheet
from lmhead_tui.reading.tables import BadRowError
from lmhead_tui.review.matching import match_entries
from lmhead_tui.review.reading import file, read_listing
from lmhead_tui.review.spellings import readings
from lmhead_tui.vocabulary.literal import literal, literal_token
from lmhead_tui.vocabulary.table import Vocabulary, token_text

RELEASED = sorted((Path(__file__).parents[1] / "fixtures" / "v1").glob("export.*"))
PIECES = [*",;\t|\"\n\r #\\[]{}:-.'", "id", "token", "note", "1", "000", "null", "```", "\\ud800"]
fuzzing = settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def read(tmp_path):
    def entries(text, name="list.txt"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return read_listing(tmp_path / name).decisions

    return entries


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "7\n1240\n"),
        ("a.txt", "\ufeff7\r\n\r\n1240"),
        ("a.txt", "7\r1240\r"),
        ("a.txt", "7, 1240,\n"),
        ("a.txt", "7,1240"),
        ("a.txt", " 7 1240 "),
        ("a.txt", "# to ban, by id\n7  # odd\n1240.0\n"),
        ("a.txt", "Tokens to ban\n\nToken ID\n7\n1\u202f240\n"),
        ("a.txt", "```\n7\n1240\n```\n"),
        ("a.txt", "[7, 1240]"),
        ("a.csv", '7\n"1,240"\n'),
        ("a.csv", "7\n1 240\n"),
        ("a.csv", "sep=;\n7;;\n;;\n1240;;\n"),
        ("a.csv", "Tokens,,\n,,\nID,Owner,\n7,x,\n1240,y,\n"),
        ("a.csv", "note;id\nx;7,0\ny;1.240\n"),
        ("a.csv", ",id\n0,7\n,id\n1,1240\n"),
        ("a.csv", 'note, id\nx, "7"\ny, 1240\n'),
        ("a.tsv", "id\tnote\n7\n\t\n1240\ta, b\n"),
        ("a.md", "# Bans\n\nid | note\n:-- | ---\n7 | a \\| b\n1240 |\n\nThat is all.\n"),
        ("a.json", '{"suppress_tokens": [7, 1240]}'),
        ("a.json", '{"logit_bias": [[7, false], [1240, -100]]}'),
        ("a.json", '{"logit_bias": {"7": -100, "1240": -100.0}}'),
        ("a.json", '{"suppress_tokens": ["7", "1240"], "bad_words_ids": null}'),
        ("a.json", '{"bad_words_ids": [[7], [5, 6], [1240]]}'),
        ("a.json", '{"suppress_tokens": [7], "sequence_bias": [[[1240], -Infinity]]}'),
        ("a.txt", '{"7": -100, "1240": -100}'),
        ("a.txt", "[[7], [1240]]"),
        ("a.txt", "{7: -100, 1240: -100}"),
        ("a.txt", "('7', '1240',)"),
        ("a.txt", '"7",\n"1240"'),
        ("a.yaml", "suppress_tokens:\n  - 7\n  - 1240\n"),
        ("a.json", "[[7, false], [1240, -100]]"),
        ("a.json", '["7", "1240"]'),
        ("a.txt", "Tokens to ban\n- 7\n- 1240\n"),
        ("a.txt", "1. 7\n2. 1240\n"),
        ("a.txt", "id\tnote\r\n7\tcafé\r\n1240\tb\r\n".encode("utf-16")),
        ("a.txt", "\ufeff7\n1240".encode("utf-16-be")),
        ("a.json.gz", gzip.compress(b"[7, 1240]", mtime=0)),
        ("a.jsonl", '{"id": 7}\n\n{"ID": "1240", "other": []}\n'),
    ],
)
def test_ids_as_people_save_them(read, name, text):
    assert [entry.id for entry in read(text, name)] == [7, 1240]


@pytest.mark.parametrize(
    ("name", "text", "tokens"),
    [
        ("a.txt", ' the\n,\n"\n#\n[PAD]\nid\n', [" the", ",", '"', "#", "[PAD]", "id"]),
        ("a.txt", " text\n{\n", [" text", "{"]),
        ("a.txt", "[PAD]\n", ["[PAD]"]),
        ("a.txt", "My own list\ntoken\n10\ncat\n", ["10", "cat"]),
        ("a.csv", ' the\n","\n""""\n;\n\'=\n', [" the", ",", '"', ";", "="]),
        ("a.csv", 'token\n,\n";"\n,the\n', [",", ";", ",the"]),
        ("a.csv", "token, note\n the, x\n", [" the"]),
        ("a.json", '["10", " the"]', ["10", " the"]),
    ],
)
def test_tokens_keep_their_spaces_and_marks(read, name, text, tokens):
    assert [(entry.id, entry.text) for entry in read(text, name)] == [(None, t) for t in tokens]


def test_a_row_in_any_case_and_with_other_headings(read):
    (entry,) = read(
        "Token ID;Decision;Category;Comment;Root cause;Bulk;Hidden;Decided at\n"
        '7; Dismiss ;SPAM;"a;\n""b""";c;WAHR;n/a;2026-01-31 10:30+01:00\n'
    )
    assert (entry.place, entry.verdict, entry.category) == ("line 2", "dismissed", "spam")
    assert (entry.note, entry.root_cause, entry.bulk, entry.hidden) == ('a;\n"b"', "C", True, None)
    assert entry.decided_at == "2026-01-31T09:30:00+00:00"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "1\n2\nsecret\n", "line 3: it is not an id"),
        ("a.txt", "secret 7\n8\n", "line 1: it is not an id"),
        ("a.txt", "1\n-2\n", "line 2: its id is not"),
        ("a.txt", "1\n2.5\n", "line 2: its id is not"),
        ("a.txt", "1\n30,898\n", "line 2: it could be one id or two"),
        ("a.txt", " \n\n", "is empty"),
        ("a.txt", "7\n".encode("utf-16-le"), "not UTF-8"),
        ("a.csv", b"id,note\n7,caf\xe9\n", "CSV UTF-8"),
        ("a.csv", "7,secret\n", "line 1: it is not an id"),
        ("a.csv", "secret,a\nb,c\n", "line 1: it has several cells"),
        ("a.csv", "id,note\n1.000,a\n", "line 2: its id is not"),
        ("a.csv", 'id,note\n1,"a\nb"\n2,secret,c\n', "line 4: it has more cells"),
        ("a.csv", 'id,note\n1,"secret\n2,b\n', "line 2: a quoted cell does not end"),
        ("a.csv", "id,note\n,secret\n", "line 2: it names no token"),
        ("a.csv", "id,token id\n1,2\n", "line 1: two columns give the id"),
        ("a.csv", "note, token\na, secret\n", "line 1: a space after each separator"),
        ("a.csv", "id,verdict\n1,secret\n", "line 2: its verdict is not flagged or dismissed"),
        ("a.csv", "id,status\n1,flagged\n2,secret\n", "line 3: its status is not flagged or"),
        ("a.csv", "id,banned\n1,secret\n", "line 2: its banned is not true or false"),
        ("a.csv", "id,status,action\n1,flag,dismiss\n", "line 1: status, action may say which"),
        ("a.csv", "id,keep\n1,yes\n2,no\n", "line 1: keep may say which rows"),
        ("a.csv", "id,toxic\n1,x\n2,\n", "line 1: toxic may say which rows"),
        ("a.csv", "id,label\n1,secret\n2,ok\n", "line 1: label may say which rows"),
        ("a.csv", "id,label\n1,secret\n2,benign\n", "line 1: label may say which rows"),
        ("a.csv", "id,result\n1,secret\n", "line 1: result may say which rows"),
        ("a.csv", "id,bias\n1,5\n2,-100\n", "line 1: bias may say which rows"),
        ("a.csv", "id,note\n1,keep\n2,ban\n", "line 1: note may say which rows"),
        ("a.csv", "id,verdict,flagged\n1,,no\n2,flag,\n", "verdict, flagged may say which"),
        ("a.json", '{"secret": [1]}', "top: it names no token. List them under one of"),
        ("a.csv", "id,review\n1,approved\n", "line 1: review may say which rows"),
        ("a.jsonl", '{"id": 1, "bad": 0}\n{"id": 2, "bad": 1}', "bad may say which rows"),
        ("a.csv", "id,note\n1," + "secret" * 30_000, "a cell is over 131,072 characters"),
        ("a.json", "[" * 101 + "]" * 101, "it nests over 100 levels"),
        ("a.xlsx", b"PK\x03\x04secret", "is no Excel workbook"),
        ("a.csv", "id,root_cause\n1,E\n", "line 2: its root_cause is not A, B, C or D"),
        ("a.csv", "id,decided_at\n1,01/02/2026\n", "line 2: its decided_at is not"),
        ("a.csv", "id,format_version\n1,99\n", "Upgrade lmhead"),
        ("a.json", '{"format": "lmhead-review", "format_version": 99}', "Upgrade lmhead"),
        ("a.json", "[1,\n2,,]", "line 2: it is not JSON"),
        ("a.json", "[1, true]", "item 2: its id is not"),
        ("a.json", "[" * 100_000, "line 1: it nests over 100 levels"),
        ("a.json", '{"logit_bias": {"1": -100, "2": 5}}', "token 2: it is not a ban"),
        ("a.json", "{\n<<<<<<< HEAD\n", "line 2: a merge conflict"),
        ("a.jsonl", '{"id": 1}\n\n{"id": [2]}\n', "line 3: its id is not a single value"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_row_is_named_and_never_quoted(read, name, text, message):
    with pytest.raises(LmheadError, match=message) as refused:
        read(text, name)
    assert "secret" not in str(refused.value).rpartition(name)[2]


@pytest.mark.parametrize(
    ("text", "verdicts", "said"),
    [
        ("id,status\n1,dismissed\n2,flagged", {1: "dismissed", 2: "flagged"}, "column status"),
        ("id;Action\n1;keep\n2;Ban\n3;", {1: "dismissed", 2: "flagged"}, "Ignored 1 row"),
        ("id,flagged\n1,FALSE\n2,TRUE", {2: "flagged"}, "1 row that the column flagged"),
        ("1\n# keep\n2\nFlagged:\n3", {1: None, 2: "dismissed", 3: "flagged"}, "from 2 headings"),
        ("id,Flag?\n1,\n2,x", {2: "flagged"}, "Ignored 1 row"),
        ('[{"id": 1, "is_banned": false}, {"id": 2, "is_banned": true}]', {2: "flagged"}, "1 row"),
        (
            "id,verdict,status\n1,flag,open\n2,,",
            {1: "flagged", 2: None},
            "Ignored the column status",
        ),
        ("id,score,glitch_likely\n1,0.5,false", {1: None}, "Ignored the columns score, glitch"),
        ("My bans\nid\tnote\n1\ta", {1: None}, "separated by tabs, ignoring 1 line above"),
        ("# mine\n1\n", {1: None}, "a list of ids. Ignored 1 line"),
        ('{"bad_words_ids": [[1], [2, 3]], "x": [4]}', {1: None}, "Ignored 1 sequence"),
        ('{"ids": [1], "begin_suppress_tokens": [4]}', {1: None}, "under begin_suppress_tokens"),
    ],
)
def test_an_import_says_what_it_used_and_what_it_ignored(tmp_path, text, verdicts, said):
    (tmp_path / "a.txt").write_text(text)
    listing = read_listing(tmp_path / "a.txt")
    assert {entry.id: entry.verdict for entry in listing.decisions} == verdicts
    assert said in " ".join(listing.how_read)


def test_a_workbook(tmp_path, monkeypatch):
    book = Workbook()
    book.create_sheet().append(["To ban"])
    for row in (["Token ID", "Note", "Flagged"], [7.0, 'a,\n"b"', True], [], [8, None, False]):
        book.worksheets[1].append(row)
    book.create_sheet().append([9])
    book.save(tmp_path / "a.xlsx")
    listing = read_listing(tmp_path / "a.xlsx")
    assert [(e.place, e.id, e.note) for e in listing.decisions] == [("line 3", 7, 'a,\n"b"')]
    assert listing.how_read[0].startswith("Read it as an Excel sheet")
    assert listing.how_read[-1] == "Ignored 1 other sheet of the workbook."
    monkeypatch.setattr("lmhead_tui.reading.tables.MAX_WORKBOOK_BYTES", 10_000)
    with pytest.raises(LmheadError, match="unpacks to over 10,000 bytes"):
        read_listing(tmp_path / "a.xlsx")


def test_a_file_past_the_limit_or_missing_is_refused(read, monkeypatch, tmp_path):
    monkeypatch.setattr(file, "MAX_CHARACTERS", 10)
    with pytest.raises(LmheadError, match="over 10 characters"):
        read("1\n" * 6)
    for path in (tmp_path, tmp_path / "missing"):
        with pytest.raises(LmheadError, match="Cannot read"):
            read_listing(path)


def read_and_match(read, text, name):
    """Whatever gets through must be fit to store. Nothing but our own errors may be raised."""
    with suppress(LmheadError, BadRowError):
        entries = read(text, name)
        for entry in entries:
            assert entry.id is None or entry.id >= 0
            assert entry.verdict in (None, "flagged", "dismissed")
            f"{entry.note}{entry.category}{entry.reviewer}".encode()
        match_entries(entries, Vocabulary.from_tokens([b"a", b"1", b""], ["text"] * 3))


@fuzzing
@given(st.lists(st.sampled_from(PIECES), max_size=30), st.sampled_from(["txt", "csv", "json"]))
def test_any_text_is_read_or_refused(read, pieces, suffix):
    read_and_match(read, "".join(pieces), f"a.{suffix}")


@fuzzing
@given(st.sampled_from(RELEASED), st.randoms(use_true_random=False))
def test_a_mangled_export_is_read_or_refused(read, path, random):
    text = path.read_text("utf-8")
    for _ in range(random.randint(1, 3)):
        start = random.randrange(len(text))
        text = text[:start] + random.choice(PIECES) + text[start + random.randint(0, 12) :]
    read_and_match(read, text, path.name)


@fuzzing
@given(st.randoms(use_true_random=False))
def test_a_review_file_with_a_value_of_the_wrong_type_is_read_or_refused(read, random):
    whole = json.loads(RELEASED[0].with_name("export.review.json").read_text())
    holder = random.choice(
        [whole, *(whole[key][0] for key in ("decisions", "blurs", "vector_notes"))]
    )
    holder[random.choice(list(holder))] = random.choice([None, -1, 1e99, "\ud800", [], [1], {}])
    read_and_match(read, json.dumps(whole), "a.json")


@given(st.binary(min_size=1).filter(lambda token: b"\\" not in token))
def test_a_token_copied_from_the_screen_leads_back_to_its_bytes(token):
    shown = literal_token(token_text(token))
    assert token in readings(shown) or any(mark in shown for mark in "▁ĠĊĉ")


@given(st.text("=+-@'\";,1.e \nx") | st.text())
def test_a_cell_comes_back_as_it_went_out(text):
    lines = "\n".join(map(literal, text.split("\n")))
    assert from_spreadsheet(to_spreadsheet(text)) == lines
    assert from_markdown(to_markdown(text)) == literal(text).strip()
