import gzip
import io
import json
import sys
import zipfile

import pytest

from lmhead_tui.analysis.repeats import LOCAL, store_repeats
from lmhead_tui.audit.opening import OpenOptions, open_model
from tests.tiny import END, id_of, tiny_head, tiny_tokenizer, write_tiny_model

TOKENIZER = tiny_tokenizer()
GLITCH, CAT, POKER = (id_of(word, TOKENIZER) for word in (" zzqx", " cat", " poker"))
TEXT = "the cat\na zzqx and a zzqx\n\nthé dog zzqx\n"
RECORDS = [{"text": "the cat"}, {"turns": [{"said": "a zzqx\nand a zzqx"}]}, {" zzqx": 1}, "é zzqx"]
JSONL = "".join(json.dumps(record) + "\n" for record in RECORDS)


@pytest.fixture
def scan(lmhead, tiny_model, tmp_path):
    def run(content, *options, name="data.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return lmhead("scan", tiny_model, path, *options)

    return run


def found(run):
    return [(one["id"], one["count"], one["places"][0]["lines"]) for one in run.json["tokens"]]


@pytest.mark.parametrize(("content", "name"), [(TEXT, "data.txt"), (JSONL, "data.jsonl")])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text.rstrip(),
    ],
    ids=["clean", "crlf", "cr", "bom and no last line end"],
)
def test_counts_and_lines_however_the_file_was_saved(scan, content, name, saved):
    run = scan(saved(content), "--json", name=name)
    assert found(run) == [(GLITCH, 3, [2, 4])]
    assert (run.json["files"][0]["lines"], run.err) == (4, "")


@pytest.mark.parametrize("name", ["A.JSONL", "a.ndjson", "a.json", "a.txt", "a", "a.jsonl.gz"])
def test_json_lines_are_decoded_under_any_name(scan, name):
    content = JSONL.replace("zzqx", "zz\\u0071x").encode()
    run = scan(gzip.compress(content) if name.endswith(".gz") else content, "--json", name=name)
    assert found(run) == [(GLITCH, 3, [2, 4])]


def test_an_indented_json_document(scan):
    document = json.dumps([{" zzqx": 'a "b": zzqx'}, {"b": ["\\", " zzqx"]}], indent=1)
    assert found(scan(document, "--json", name="a.json")) == [(GLITCH, 2, [3, 8])]


def test_standard_input(lmhead, tiny_model, monkeypatch):
    piped = io.TextIOWrapper(io.BufferedReader(io.BytesIO(JSONL.encode())))
    monkeypatch.setattr(sys, "stdin", piped)
    assert found(lmhead("scan", tiny_model, "-", "--json")) == [(GLITCH, 3, [2, 4])]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_a_broken_line_is_named_and_read_as_text(scan, name):
    run = scan('{"a": "fine"}\n\n{"a": "cut zzqx off\n{"a": " zzqx"}\n', "--json", name=name)
    assert found(run) == [(GLITCH, 2, [3, 4])]
    assert "1 line of invalid JSON, read as plain text. The first is line 3." in run.err


def test_odd_json_is_no_crash(scan):
    lines = ['"\\ud83d zzqx"', '[1e999, " zzqx"]', f'[{"9" * 5000}, " zzqx"]', '"\u2028 zzqx"']
    run = scan("\n".join(lines), "--json", name="a.jsonl")
    assert found(run) == [(GLITCH, 4, [1, 2, 3, 4])]
    assert run.json["files"][0]["first_unparsed_line"] == 3


def test_flagged_and_verified_tokens_are_sought_and_sensitive_ones_hidden(scan, lmhead, tiny_model):
    text = "a cat\na poker dog poker\n"
    assert "Found 0 of" in scan(text).out
    lmhead("flag", tiny_model, POKER)
    model = open_model(str(tiny_model), OpenOptions())
    store_repeats(model.origin, model.rows, LOCAL, {CAT: 0.001, id_of(" dog", TOKENIZER): 0.5})
    tokens = scan(text, "--json").json["tokens"]
    assert [(one["id"], one["text"], one["reasons"]) for one in tokens] == [
        (POKER, None, ["flagged"]),
        (CAT, " cat", ["verified"]),
    ]
    assert "poker" not in scan(text).out
    assert "·poker" in scan(text, "--reveal").out


def test_the_tokens_of_problems_are_sought_but_no_sound_stop_token(lmhead, tmp_path):
    tokenizer = tiny_tokenizer()
    head = tiny_head(tokenizer)[: tokenizer.get_vocab_size()]
    tokenizer.add_special_tokens(["<|new|>"])
    model = write_tiny_model(tmp_path / "model", head, tokenizer)
    (model / "tokenizer_config.json").write_text(json.dumps({"pad_token": END, "eos_token": END}))
    assert "pad-is-eos" in lmhead("diagnose", model).out
    (tmp_path / "a.txt").write_text(f"a cat{END}\na<|new|>{END}")
    (token,) = lmhead("scan", model, tmp_path / "a.txt", "--json").json["tokens"]
    assert (token["id"], token["text"]) == (len(head), "<|new|>")
    assert (token["reasons"], token["places"][0]["lines"]) == (["token-without-row"], [2])


def test_lines_are_cut_short_but_counted(scan):
    text = " zzqx zzqx\n" * 30
    (place,) = scan(text, "--json").json["tokens"][0]["places"]
    assert (place["count"], place["line_count"], place["lines"]) == (60, 30, [*range(1, 21)])
    assert "1, 2 and 28 more" in scan(text, "--lines", 2).out
    assert found(scan(text, "--json", "--lines", 0)) == [(GLITCH, 60, [*range(1, 31)])]


def test_several_files_each_count_once_and_their_names_stay_text(lmhead, tiny_model, tmp_path):
    one, two = tmp_path / "\x1b[31m[b].txt", tmp_path / "two.jsonl"
    one.write_text(TEXT, "utf-8")
    two.write_text(JSONL)
    (token,) = lmhead("scan", tiny_model, one, two, one, "--json").json["tokens"]
    assert token["count"] == 6
    assert [place["file"] for place in token["places"]] == [str(one), str(two)]
    assert "\\x1b[31m[b].txt" in lmhead("scan", tiny_model, one).out


@pytest.mark.parametrize("content", ["", " \n\n", '{"score": 1}\n', "[]"])
def test_reading_nothing_is_no_all_clear(scan, lmhead, tiny_model, tmp_path, content):
    run = scan(content, "--fail", name="a.json" if content == "[]" else "a.txt")
    assert (run.code, "Nothing was read" in run.err) == (2, True)
    (tmp_path / "b.txt").write_text("the cat")
    run = lmhead("scan", tiny_model, tmp_path / "[ab].*", "--fail")
    assert (run.code, "holds no text" in run.err) == (0, True)


@pytest.mark.parametrize("beside", ["0.txt", "z.txt", "README.md"])
def test_a_folder_with_only_an_archive_is_no_all_clear(lmhead, tiny_model, tmp_path, beside):
    (folder := tmp_path / "set").mkdir()
    (folder / beside).touch()
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.writestr("a.txt", TEXT)
    run = lmhead("scan", tiny_model, folder, "--fail")
    assert (run.code, "zip or tar archive" in run.err) == (2, True)


def test_rows_that_open_with_two_bos_are_named(lmhead, tmp_path):
    model, bos = write_tiny_model(tmp_path / "model"), TOKENIZER.token_to_id(END)
    (model / "tokenizer_config.json").write_text(json.dumps({"bos_token": END}))
    ids = [[bos, CAT], [bos, bos, CAT], [bos] * 5 + [CAT]]  # The last is padded on the left.
    rows = [*({"input_ids": one} for one in ids), {"text": f"{END}{END} cat"}]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    run = lmhead("scan", model, tmp_path / "a.jsonl", "--json")
    assert found(run) == [(bos, 2, [2, 4])]
    assert run.json["tokens"][0]["reasons"] == ["double-bos"]


@pytest.mark.parametrize(
    ("content", "name", "said"),
    [
        ("Привет, это старая кодировка".encode("cp1251"), "a.txt", "not UTF-8 text"),
        (bytes(range(256)), "a.bin", "not UTF-8 text"),
        ('"a"\n' + "[" * 100_000, "a.jsonl", "Line 2 of"),
        (gzip.compress(TEXT.encode())[:-12], "a.txt.gz", "cut off"),
        (TEXT, "a.gz", "not compressed as its name says"),
    ],
    ids=["cp1251", "binary", "deep", "cut", "plain"],
)
def test_an_unreadable_file_is_refused(scan, content, name, said):
    run = scan(content, name=name)
    assert (run.code, run.out) == (2, "")
    assert said in run.err


def test_a_wrong_path_is_refused_before_the_model_is_opened(lmhead, tmp_path):
    assert "holds no data file" in lmhead("scan", tmp_path / "no-model", tmp_path).err
    assert "Cannot read" in lmhead("scan", tmp_path / "no-model", tmp_path / "absent").err
