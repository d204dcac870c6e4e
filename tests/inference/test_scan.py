import gzip
import io
import json
import sys
import tracemalloc
from collections import Counter, defaultdict

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers, processors

from lmhead_tui.analysis.repeats import LOCAL, store_repeats
from lmhead_tui.audit.opening import Settings, open_model
from lmhead_tui.features.scan import occurrences
from lmhead_tui.features.scan.occurrences import find_occurrences
from lmhead_tui.progress import silent
from lmhead_tui.reading import corpus
from lmhead_tui.reading.corpus import Corpus
from tests.tiny import byte_level_tokenizer, id_of, tiny_tokenizer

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
    lines = ['"\\ud83d zzqx"', f'[{"9" * 5000}, " zzqx"]', "[" * 100_000 + " zzqx", '"\u2028 zzqx"']
    run = scan("\n".join(lines), "--json", name="a.jsonl")
    assert found(run) == [(GLITCH, 4, [1, 2, 3, 4])]
    assert run.json["files"][0]["first_unparsed_line"] == 3


def test_flagged_and_verified_tokens_are_sought_and_sensitive_ones_hidden(scan, lmhead, tiny_model):
    text = "a cat\na poker dog poker\n"
    assert "Found 0 of" in scan(text).out
    lmhead("flag", tiny_model, POKER)
    model = open_model(str(tiny_model), Settings())
    store_repeats(model.origin, model.rows, LOCAL, {CAT: 0.001, id_of(" dog", TOKENIZER): 0.5})
    tokens = scan(text, "--json").json["tokens"]
    assert [(one["id"], one["text"], one["reasons"]) for one in tokens] == [
        (POKER, None, ["flagged"]),
        (CAT, " cat", ["verified"]),
    ]
    assert "poker" not in scan(text).out
    assert "·poker" in scan(text, "--reveal").out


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


@pytest.mark.parametrize("content", ["", '{"input_ids": [1, 2]}\n'])
def test_a_file_without_text_is_remarked_on(scan, content):
    assert "holds no text" in scan(content).err


@pytest.mark.parametrize(
    ("content", "name", "said"),
    [
        (TEXT.encode("cp1252"), "a.txt", "not UTF-8 text, at line 4"),
        (b'"a"\n"\xe9"', "a.jsonl", "not UTF-8 text, at line 2"),
        (TEXT.encode("utf-16"), "a.txt", "not UTF-8 text, at line 1"),
        (gzip.compress(TEXT.encode())[:-12], "a.txt.gz", "cut off"),
        (TEXT, "a.gz", "not gzipped"),
    ],
    ids=["cp1252", "latin-1", "utf-16", "cut", "plain"],
)
def test_an_unreadable_file_is_refused(scan, content, name, said):
    run = scan(content, name=name)
    assert (run.code, run.out) == (2, "")
    assert said in run.err


def test_a_wrong_path_is_refused_before_the_model_is_opened(lmhead, tmp_path):
    assert "is a folder" in lmhead("scan", tmp_path / "no-model", tmp_path).err
    assert "Cannot read" in lmhead("scan", tmp_path / "no-model", tmp_path / "absent").err


def trimming():
    tokenizer = byte_level_tokenizer([" ab", "\n\n", " é", "ba"])
    tokenizer.post_processor = processors.ByteLevel(trim_offsets=True)
    return tokenizer


def prepending():
    pieces = ["▁", "a", "b", "é", "\n", "▁a", "▁ab", "\n\n"]
    merges = [("▁", "a"), ("▁a", "b"), ("\n", "\n")]
    tokenizer = Tokenizer(models.BPE({piece: n for n, piece in enumerate(pieces)}, merges))
    steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    tokenizer.normalizer = normalizers.Sequence(steps)
    return tokenizer


@pytest.mark.parametrize("tokenizer", [trimming(), prepending()], ids=["bytes", "sentencepiece"])
@given(words=st.lists(st.sampled_from([" ab", " é", "\n\nb", "a\n", " b "]), max_size=60))
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_passages_give_the_tokens_of_the_whole_text(tmp_path, monkeypatch, tokenizer, words):
    monkeypatch.setattr(corpus, "_CORE", 11)
    monkeypatch.setattr(corpus, "_MARGIN", 8)
    text = "".join(words)
    (tmp_path / "text").write_text(text, "utf-8")
    whole, lines = tokenizer.encode(text), defaultdict(set)
    for token, (start, _) in zip(whole.ids, whole.offsets, strict=True):
        lines[token].add(1 + text.count("\n", 0, start))

    every = set(range(tokenizer.get_vocab_size()))
    tallies = find_occurrences(tokenizer, Corpus(tmp_path / "text").passages(silent), every, None)
    assert {token: tally.count for token, tally in tallies.items()} == Counter(whole.ids)
    assert {token: set(tally.lines) for token, tally in tallies.items()} == lines


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(occurrences, "_BATCH_CHARACTERS", 1)
    word = "w" * 99
    tokenizer = byte_level_tokenizer([], [word])
    (tmp_path / "one-line").write_text(word * 20_000)
    passages = Corpus(tmp_path / "one-line").passages(silent)
    tracemalloc.start()
    find_occurrences(tokenizer, passages, {id_of(word, tokenizer)}, 20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0 < peak < 500_000
