"""`lmhead mixture`: its shares, its references, its warnings, and what it keeps hidden."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import lmhead_tui
from lmhead_tui.analysis.sample import Sample, store_sample
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.audit.passages import shown_texts
from lmhead_tui.features.mixture.domains import DOMAINS, PARTS
from lmhead_tui.features.topics.treemap import Tile, tiles
from lmhead_tui.vocabulary.literal import BLUR
from tests.diagnose.chatty import edit_weights, scramble
from tests.mixture.two_subjects import WEEKDAYS_SHARE, write_two_subjects
from tests.tiny_causal import write_tiny_causal
from tests.topics.planted import HIDDEN, ROWS, ids_of, planted_tokenizer

TOKENS = ("--tokens", 2048)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_two_subjects(tmp_path_factory.mktemp("models") / "two-subjects")


def shares(listed):
    return {one["name"]: one["share"] for one in listed}


def test_the_shares_are_those_that_the_model_writes_and_sort_the_topics(lmhead, folder):
    found = lmhead("mixture", folder, *TOKENS, "--json").json
    assert found["tokens"] == 2048
    assert {*shares(found["domains"])} == {*DOMAINS}
    assert {*DOMAINS} == {"general", "code", "science", "biomedicine", "law", "fiction"}
    assert sum(shares(found["domains"]).values()) == pytest.approx(1)
    assert all(0 <= one["low"] <= one["share"] <= one["high"] <= 1 for one in found["domains"])
    assert shares(found["scripts"]) == {"Latin": 1}
    first = found["topics"][0]
    assert first["share"] == pytest.approx(WEEKDAYS_SHARE, abs=0.04)
    (listed,) = lmhead("topics", folder, "--sort", "share", "--limit", 1, "--json").json
    assert (listed["index"], listed["share"]) == (first["index"], first["share"])
    assert listed["tokens"][0]["id"] in ids_of("weekdays")
    audit = lmhead_tui.open_audit(folder)
    assert audit.themes()[0].name == "time and dates"
    with pytest.warns(UserWarning, match="too small"):
        assert audit.mixture(tokens=2048).topics[0].share == first["share"]


def test_a_stored_sample_needs_no_torch_and_a_smaller_one_does_not_replace_it(lmhead, folder):
    expected = lmhead("mixture", folder, *TOKENS, "--json").json
    assert lmhead("mixture", folder, "--tokens", 64, "--json").json["tokens"] == 64
    assert open_model(str(folder), OpenOptions()).stored.sample.ids.size == 2048
    code = (
        "import sys; from lmhead_tui.cli import main\n"
        f"try: main(['mixture', {str(folder)!r}, '--tokens', '2048', '--json'])\n"
        "finally: assert 'torch' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == expected


def test_hidden_words_are_in_no_output_until_revealed(lmhead, folder, tmp_path):
    outputs = [lmhead("mixture", folder, *TOKENS, *options).out for options in ([], ["--json"])]
    assert lmhead("report", folder, "-o", tmp_path / "report.html").code == 0
    section = r'(?s)<section id="mixture">.*?</section>'
    outputs.append(re.search(section, (tmp_path / "report.html").read_text())[0])
    for output in outputs:
        assert "Monday" in output
        assert "estimate" in output
        assert not re.search(HIDDEN, output)
    assert re.search(HIDDEN, lmhead("mixture", folder, *TOKENS, "--reveal").out)


@pytest.mark.parametrize(
    ("pieces", "shown"),
    [
        ([" red", " poker", " blue"], f" red {BLUR} blue"),
        ([" red", " po", "KER", "."], f" red {BLUR}."),
        ([" poker", "stars", " red"], f" {BLUR} red"),
        (["(bacc", "arat)"], f"({BLUR})"),  # The lexicon lists it, and it is no token.
        (["a 赌场 b"], f"a {BLUR} b"),
        ([" red", " spoke\n"], " red spoke\n"),
    ],
)
def test_a_hidden_word_is_blurred_however_it_is_spelled(folder, pieces, shown):
    ids = [token for piece in pieces for token in planted_tokenizer().encode(piece).ids]
    assert shown_texts(open_model(str(folder), OpenOptions()), [ids, []]) == [shown, ""]


def test_a_word_that_the_user_blurred_is_hidden_in_pieces_too(lmhead, folder):
    lmhead("blur", folder, ids_of("colours")[0])
    ids = planted_tokenizer().encode("a Red hat").ids
    assert shown_texts(open_model(str(folder), OpenOptions()), [ids]) == [f"a {BLUR} hat"]


def test_references_get_their_shares_and_the_rest_is_other(lmhead, tmp_path):
    """A stored sample stands in for a model that wrote three kinds of letters."""
    folder, random = write_two_subjects(tmp_path / "model"), np.random.default_rng(0)
    kinds = {"early": ("abcdefg ", 60), "late": ("tuvwxyz ", 30), "other": ("0123456 ", 10)}

    def text(letters, length):
        return "".join(random.choice([*letters], length))

    texts = [text(letters, 64) for letters, count in kinds.values() for _ in range(count)]
    ids = np.array([planted_tokenizer().encode(one).ids for one in texts], np.int32)
    frequencies = (np.bincount(ids.ravel(), minlength=ROWS) / ids.size).astype(np.float32)
    sample = Sample(ids, frequencies, np.zeros((len(ids), len(PARTS)), np.float32))
    store_sample(open_model(str(folder), OpenOptions()).origin, sample, ids.size)
    (tmp_path / "early.txt").write_text(text(kinds["early"][0], 6000))
    (tmp_path / "a=b.jsonl").write_text(json.dumps({"text": text(kinds["late"][0], 6000)}))
    (tmp_path / "unused.txt").write_text(text("ABCDEFG ", 600))
    files = {"early": "early.txt", "late": "a=b.jsonl", "unused": "unused.txt"}
    options = [f"--reference={name}={tmp_path / file}" for name, file in files.items()]
    found = lmhead("mixture", folder, "--tokens", ids.size, *options, "--json").json
    expected = {"early": 0.6, "late": 0.3, "other": 0.1, "unused": 0}
    assert shares(found["domains"]) == pytest.approx(expected, abs=0.02)
    assert all(one["low"] <= expected[one["name"]] <= one["high"] for one in found["domains"])
    assert [warning[:29] for warning in found["warnings"]] == ["The reference unused has only"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--tokens 0", "from 1 to"),
        ("--tokens 99999999999", "from 1 to"),
        ("--reference {short}", "NAME=PATH"),
        ("--reference Other={short}", "Choose another name"),
        ("--reference a={short}", "only 5 tokens"),
        ("--reference a={short}.gone", "short.txt.gone"),
    ],
)
def test_bad_input_is_refused_before_the_model_runs(lmhead, folder, tmp_path, options, cause):
    (short := tmp_path / "short.txt").write_text("short")
    run = lmhead("mixture", folder, *options.format(short=short).split())
    assert (run.code, cause in run.err) == (2, True), run.err
    assert open_model(str(folder), OpenOptions()).stored.sample is None


def test_a_chat_model_and_an_untrained_one_are_warned_of(lmhead, tmp_path):
    folder = write_tiny_causal(tmp_path / "chat")
    (folder / "chat_template.jinja").write_text("{{ messages[0].content }}")
    warned = lmhead("mixture", folder, "--tokens", 128).err
    assert "chat template" in warned
    assert "almost at random" in warned


@pytest.mark.parametrize("seed", range(5))
def test_tiles_fill_the_whole_in_proportion_and_keep_their_least_height(seed):
    weights = np.sort(np.random.default_rng(seed).lognormal(size=30))[::-1]
    left, top, right, bottom = np.array(tiles([*weights], Tile(2, 1, 80, 9), 7, least_height=1)).T
    assert (right - left) * (bottom - top) == pytest.approx(weights / weights.sum() * 78 * 8)
    assert [left.min(), top.min(), right.max(), bottom.max()] == pytest.approx([2, 1, 80, 9])
    assert (bottom - top).min() >= 1
    across = np.minimum.outer(right, right) - np.maximum.outer(left, left)
    down = np.minimum.outer(bottom, bottom) - np.maximum.outer(top, top)
    assert (across.clip(0) * down.clip(0)).sum() == pytest.approx(78 * 8)


def test_a_sample_does_not_outlive_an_unnoticed_edit_of_the_layers(lmhead, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    lmhead("mixture", copy, "--tokens", 64)
    assert open_model(str(copy), OpenOptions()).stored.sample
    edit_weights(copy, scramble)
    assert open_model(str(copy), OpenOptions()).stored.sample is None
