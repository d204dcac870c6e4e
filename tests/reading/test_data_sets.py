"""Data sets as they are stored give the same counts to scan, and the same text to logits."""

import gzip
import io
import json
import random
import sys
import tarfile
import zipfile
from contextlib import suppress

import numpy as np
import pandas
import pyarrow as pa
import pytest
from pyarrow import feather, ipc, parquet
from xopen import xopen

from lmhead_tui.audit.model_text import texts_for
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import silent
from lmhead_tui.reading import blocks, files, json_records
from lmhead_tui.reading.data import DataFile
from lmhead_tui.reading.texts import check_texts
from tests.tiny import id_of, tiny_tokenizer, write_tiny_model

TOKENIZER = tiny_tokenizer()
GLITCH, CAT = id_of(" zzqx", TOKENIZER), id_of(" cat", TOKENIZER)
RECORDS = [{"url": "x", "text": text, "n": 1} for text in ("a zzqx", "thé cat", "a\n zzqx")]
JSONL = "".join(json.dumps(record) + "\n" for record in RECORDS).encode()
TABLE = pa.Table.from_pylist(RECORDS)
TEMPLATE = (
    "{% for m in messages %}{% if m.role == 'odd' %}{{ raise_exception('no') }}{% endif %}"
    "{{ m.role }}: {{ m.content }}\n{% endfor %}"
)


def compressed(path):
    with xopen(path, "wb", threads=0) as file:
        file.write(JSONL)


def arrow_stream(path):
    with ipc.new_stream(path, TABLE.schema) as writer:
        writer.write_table(TABLE, max_chunksize=2)


def saved_to_disk(path):
    (train := path / "train").mkdir(parents=True)
    arrow_stream(train / "data-00000-of-00001.arrow")
    arrow_stream(train / "cache-12ab.arrow")
    for name in ("dataset_dict.json", "train/state.json", "train/dataset_info.json", ".hidden"):
        (path / name).write_text('{"about": "a zzqx"}')
    (train / "back").symlink_to(path)


STORED = {
    **dict.fromkeys([f"a.jsonl.{suffix}" for suffix in ("gz", "bz2", "xz", "zst")], compressed),
    "a.json.gz": compressed,
    "no-suffix": lambda path: path.write_bytes(gzip.compress(JSONL[:9]) + gzip.compress(JSONL[9:])),
    "utf-16.jsonl": lambda path: path.write_text(JSONL.decode(), "utf-16"),
    "indented.jsonl": lambda path: path.write_text(json.dumps(RECORDS, indent=1)),
    "wrapped.json": lambda path: path.write_text(json.dumps({"data": RECORDS})),
    "with-nan.json": lambda path: path.write_text(
        json.dumps([one | {"n": float("nan"), "url": "\udc00"} for one in RECORDS])
    ),
    "plain.csv": lambda path: path.write_text(pandas.DataFrame(RECORDS).to_csv(), "utf-8"),
    "excel.csv": lambda path: pandas.DataFrame(RECORDS).to_csv(path, sep=";", encoding="utf-8-sig"),
    "tabs.tsv.gz": lambda path: pandas.DataFrame(RECORDS).to_csv(path, sep="\t", quoting=1),
    "a.parquet": lambda path: parquet.write_table(TABLE, path, row_group_size=2),
    "a.feather": lambda path: feather.write_feather(TABLE, path),
    "a.arrow": arrow_stream,
    "saved": saved_to_disk,
}


def write_records(path, *records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def counts(run):
    return {token["id"]: token["count"] for token in run.json["tokens"]}


def text_of(texts):
    return "".join(texts[0].passages(5))


@pytest.mark.parametrize("name", STORED)
def test_every_form_gives_the_same(lmhead, tiny_model, tmp_path, monkeypatch, name):
    STORED[name](path := tmp_path / name)
    sources = [path]
    if path.is_file():
        sources.append("-")
    for source in sources:
        for command in ("scan", "logits"):
            if source == "-":
                piped = io.BufferedReader(io.BytesIO(path.read_bytes()))
                monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
            if command == "scan":
                run = lmhead("scan", tiny_model, source, "--json")
                assert (counts(run), run.err) == ({GLITCH: 2}, "")
            else:
                assert text_of(check_texts([source], silent)) == "a zzqx\n\nthé cat\n\na\n zzqx"


def test_patterns_and_what_a_folder_holds_besides(lmhead, tiny_model, tmp_path):
    (folder := tmp_path / "set" / "deep").mkdir(parents=True)
    for name in ("1.jsonl", "2.jsonl"):
        (folder / name).write_bytes(JSONL)
    (folder / "3.png").write_bytes(bytes(range(256)))
    assert counts(lmhead("scan", tiny_model, tmp_path / "set/**/*.jsonl", "--json")) == {GLITCH: 4}
    run = lmhead("scan", tiny_model, folder.parent, folder / "1.jsonl", "--json")
    assert counts(run) == {GLITCH: 4}
    assert "3.png is not UTF-8 text, Parquet or Arrow, and was skipped" in run.err
    assert "3.png" in check_texts([folder], silent)[0].warnings[0]
    assert "matches no data file" in lmhead("scan", tiny_model, folder / "*.csv").err


def test_fail_exits_1_on_a_find_alone(lmhead, tiny_model, tmp_path):
    for text, flags, code in (("a zzqx", ["--fail"], 1), ("a zzqx", [], 0), ("a", ["--fail"], 0)):
        assert (
            lmhead("scan", tiny_model, write_records(tmp_path / "a.jsonl", text), *flags).code
            == code
        )


def test_a_bad_byte_is_named_and_loses_nothing_else(lmhead, tiny_model, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(JSONL + b'{"text": "caf\xe9 zzqx"}\n' + JSONL)
    run = lmhead("scan", tiny_model, tmp_path / "a.jsonl", "--json")
    assert counts(run) == {GLITCH: 5}
    assert "1 line with bytes that are not UTF-8" in run.err
    assert run.json["files"][0]["first_undecoded_line"] == 4


@pytest.mark.parametrize(
    ("record", "count", "warning"),
    [
        ({"source": "web", "input_ids": [CAT, GLITCH, GLITCH]}, 2, ""),
        ({"text": "a zzqx", "input_ids": [GLITCH], "labels": [GLITCH]}, 1, ""),
        ({"input_ids": [GLITCH, GLITCH], "attention_mask": [1, 0]}, 1, ""),
        ({"input_ids": [CAT], "labels": [GLITCH, -100]}, 1, ""),
        ({"chosen_input_ids": [GLITCH], "rejected_ids": [GLITCH]}, 2, ""),
        ({"input_ids": [[GLITCH], [GLITCH]]}, 2, ""),
        ([CAT, GLITCH], 1, ""),
        ({"tokens": [GLITCH, 10**6]}, 1, "1 line with ids past the model's last"),
        ({"input_ids": json.dumps([CAT, GLITCH])}, 1, ""),
        ({"text": "a zzqx", "num_tokens": [5, 7]}, 1, "not read, in num_tokens"),
        ({"text": "a zzqx", "codes": [GLITCH]}, 1, "whole numbers that were not read, in codes"),
    ],
)
def test_token_ids(lmhead, tiny_model, tmp_path, record, count, warning):
    run = lmhead("scan", tiny_model, write_records(tmp_path / "a.jsonl", record), "--json")
    assert counts(run) == {GLITCH: count}
    assert warning in run.err
    assert bool(warning) == bool(run.err)


IDS = np.array([[CAT, GLITCH, CAT], [CAT, CAT, CAT], [GLITCH, CAT, GLITCH]])


@pytest.mark.parametrize(
    ("name", "save", "lines"),
    [
        ("a.npy", lambda path: np.save(path, IDS.astype(">u2")), [1, 3]),
        ("flat.npy", lambda path: np.save(path, IDS.ravel()), [1]),
        ("a.txt", lambda path: np.savetxt(path, IDS, "%d"), [1, 3]),
        ("a.csv.gz", lambda path: np.savetxt(path, IDS, "%d", ", "), [1, 3]),
    ],
)
def test_token_ids_in_arrays_and_lines(
    lmhead, tiny_model, tmp_path, monkeypatch, name, save, lines
):
    monkeypatch.setattr(files, "_BLOCK", 10)
    save(tmp_path / name)
    run = lmhead("scan", tiny_model, tmp_path / name, "--json")
    assert (counts(run), run.err) == ({GLITCH: 3}, "")
    assert run.json["tokens"][0]["places"][0]["lines"] == lines
    assert run.json["files"][0]["how_read"] == ["Its numbers were read as token ids."]


@pytest.mark.parametrize(
    ("content", "read"),
    [
        ('text\n"dedent|""\'x"\n', ["dedent|\"'x"]),
        ("text\na, b; c\n", ["a, b; c"]),
        ('My data\n\nid;Text\n1;"a; b, ""c"""\n', ["My data", "1", 'a; b, "c"']),
        ('no,header\n"a ""b""",c\n', ["no", "header", 'a "b"', "c"]),
        ("text,text,\na,b,c,d\n", ["a", "b", "c", "d"]),
        ('name,input_ids\na,"[3, 4]"\n', [[3, 4]]),
        ("messages\n\"[{'role': 'user', 'content': 'a'}]\"\n", ["a"]),
        pytest.param("text\n" + "a" * 200_000, ["a" * 200_000], id="a long cell"),
    ],
)
def test_csv_is_read_by_its_cells(tmp_path, content, read):
    (tmp_path / "a.csv").write_text(content)
    assert parts(tmp_path / "a.csv") == read


def test_a_document_keeps_the_words_that_json_lacks_inside_its_strings(tmp_path):
    texts = ["[1, NaN, -Infinity]", "\\ud800", "😀"]
    (tmp_path / "a.json").write_text(json.dumps([float("-inf"), *texts]))
    assert parts(tmp_path / "a.json") == texts


def test_token_ids_in_a_text_are_remarked_on(lmhead, tiny_model, tmp_path):
    (tmp_path / "b.txt").write_text(f"ids: [{CAT}, {GLITCH}, 5, 6]\n")
    assert "has lists of numbers" in lmhead("scan", tiny_model, tmp_path / "b.txt").err
    (tmp_path / "a.txt").write_text("1 2 3 4 5 6")
    texts = check_texts([tmp_path / "a.txt"], silent)
    assert text_of(texts) == "1 2 3 4 5 6"
    assert "has lists of numbers" in texts[0].warnings[0]


def test_what_would_pass_for_text_with_no_find_is_refused(lmhead, tiny_model, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(JSONL * 200)
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "a.jsonl")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(tmp_path / "a.jsonl")
    np.save(tmp_path / "floats.npy", IDS / 2)
    np.save(tmp_path / "columns.npy", IDS.T)
    (IDS * 100).astype("u2").repeat(9).tofile(tmp_path / "raw.bin")
    (tmp_path / "page.parquet").write_text("<html>Sign in</html>")
    (tmp_path / "lfs.jsonl").write_text("version https://git-lfs.github.com/spec/v1\nsize 5\n")
    for name, said in {
        **dict.fromkeys(["a.tar.gz", "a.zip"], "Unpack it"),
        **dict.fromkeys(["floats.npy", "columns.npy"], "not integers in C order"),
        "raw.bin": "numpy.save",
        "page.parquet": "not of the format in its name",
        "lfs.jsonl": "git lfs pull",
    }.items():
        run = lmhead("scan", tiny_model, tmp_path / name)
        assert (run.code, said in run.err) == (2, True), name


def turn(role, content):
    return {"role": role, "content": content}


def test_chats_go_through_the_template(lmhead, tiny_model, tmp_path):
    chat_model = write_tiny_model(tmp_path / "chat")
    (chat_model / "chat_template.jinja").write_text(TEMPLATE)
    path = write_records(
        tmp_path / "a.jsonl",
        {"id": "one", "messages": [turn("user", "zzqx")]},
        {"conversations": [{"from": "gpt", "value": "zzqx"}]},
        {"prompt": [turn("user", "a")], "completion": [turn("assistant", "b")]},
        {"messages": [turn("odd", "a zzqx")]},
        {"input_ids": [CAT, GLITCH]},
    )
    packed = write_records(tmp_path / "b.jsonl", {"messages": json.dumps([turn("user", "zzqx")])})
    assert counts(lmhead("scan", chat_model, packed, "--json")) == {GLITCH: 1}
    run = lmhead("scan", chat_model, path, "--json")
    assert run.json["tokens"][0]["places"][0]["lines"] == [1, 2, 4, 5]
    assert "1 chat read without a template's markers. The template refused" in run.err
    assert text_of(texts_for(open_model(str(chat_model), OpenOptions()), [path])) == (
        "user: zzqx\n\n\nassistant: zzqx\n\n\nuser: a\nassistant: b\n\n\na zzqx\n\n cat zzqx"
    )
    alone = lmhead("scan", chat_model / "tokenizer.json", packed).out
    assert "1 record went through the model's chat template" in alone
    run = lmhead("scan", tiny_model, path, "--json")
    assert counts(run) == {GLITCH: 2}
    assert "4 chats read without a template's markers. The model has no chat template" in run.err


def parts(path):
    return [part for batch in DataFile(str(path)).parts() for part in batch.parts]


@pytest.mark.parametrize("name", [name for name in STORED if name.startswith("a.")])
def test_a_file_that_is_cut_off_is_refused(tmp_path, name):
    STORED[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(LmheadError, match="is cut off"):
        parts(path)


def test_a_json_document_that_is_cut_off_is_remarked_on(tmp_path):
    (tmp_path / "a.json").write_text('[\n{"text": "a"},\n')
    assert "invalid JSON" in check_texts([tmp_path / "a.json"], silent)[0].warnings[0]


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_RECORD_CHARACTERS", 300_000)
    monkeypatch.setattr(files, "ANY_EXPANSION_UP_TO", 0)
    monkeypatch.setattr(files, "MAX_FILES", 3)
    for name, content, said in (
        ("long.jsonl", b'"a"\n"' + b"a" * 2_000_000 + b'"', "Line 2 of .* characters long"),
        ("deep.jsonl", b"[" * 101 + b'"a"' + b"]" * 101, "nests over 100 levels"),
        ("deep.json", b"[" * 100_000, "nests over 100 levels"),
        ("bomb.gz", gzip.compress(b"a" * 3_000_000), "expands to over 500 times"),
    ):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(LmheadError, match=said):
            parts(tmp_path / name)
    with pytest.raises(LmheadError, match="over 3 files"):
        files.files_named(tmp_path)


def some_json(rng, depth=0):
    kind = rng.randrange(5 if depth < 4 else 3)
    if kind < 2:
        return "".join(rng.choices('ab"\\\n:,[]{}é ', k=rng.choice([1, 5, 90])))
    items = [some_json(rng, depth + 1) for _ in range(rng.randrange(4) * (kind > 2))]
    return [0.5, items, {f"k{n}": item for n, item in enumerate(items)}][kind - 2]


def strings_in(value):
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [string for item in items for string in strings_in(item)]
    return [value] if isinstance(value, str) else []


def test_streamed_json_holds_what_json_loads_finds(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK", 7)
    monkeypatch.setattr(blocks, "_BLOCK", 70)
    monkeypatch.setattr(json_records, "_LARGEST_CONTAINER", 100)
    rng = random.Random(0)
    for _ in range(150):
        values = [some_json(rng) for _ in range(4)]
        document = rng.choice([values, {"data": values}])
        text = json.dumps(document, indent=rng.choice([None, 1]), ensure_ascii=rng.random() < 0.5)
        (tmp_path / "a.json").write_text(text, "utf-8")
        for path in (tmp_path / "a.json", write_records(tmp_path / "a.jsonl", *values)):
            file = DataFile(str(path))
            assert [part for batch in file.parts() for part in batch.parts] == strings_in(values)
            assert file.unparsed.count == 0


FUZZED = STORED | {
    "ids.npy": lambda path: np.save(path, IDS),
    "ids.txt": lambda path: np.savetxt(path, IDS, "%d"),
}


@pytest.mark.parametrize("name", [name for name in FUZZED if name != "saved"])
def test_a_mangled_file_is_read_or_refused(tmp_path, name):
    FUZZED[name](path := tmp_path / name)
    whole, rng = path.read_bytes(), random.Random(0)
    for _ in range(60):
        at = rng.randrange(len(whole))
        noise = rng.choice([rng.randbytes(1), *(mark.encode() for mark in '[]{}":\\\n')])
        path.write_bytes(whole[:at] + noise + whole[at + rng.choice([0, 1, 1, 9]) :])
        with suppress(LmheadError):
            assert "".join(check_texts([path], silent)[0].passages(99)).encode()
