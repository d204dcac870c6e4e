"""`compare` says which topics had their rows moved by tuning."""

import re

import numpy as np
import pytest

from tests.topics.planted import HIDDEN, ROWS, WIDTH, ids_of, planted_head, write_model

SHIFT = np.random.default_rng(7).normal(size=WIDTH)


@pytest.fixture
def tuned(tmp_path):
    """Every row moves a little at random, and all by the same step, which changes nothing."""

    def write(ids, step=0.1):
        head = planted_head() + 0.01 * np.random.default_rng(8).normal(size=(ROWS, WIDTH)) + 0.2
        head[ids] += step * SHIFT
        return write_model(tmp_path / "tuned", head)

    return write


def test_the_topic_that_moved_is_the_only_one_named(lmhead, planted, tuned, tmp_path):
    later = tuned(ids_of("colours"))
    changes = lmhead("compare", planted, later, "--json").json["topics"]
    (moved,) = changes["moved"]
    ids = [token["id"] for token in moved["tokens"]]
    assert {*ids} >= {*ids_of("colours")}
    step = 0.1 * np.linalg.norm(SHIFT) * len(ids_of("colours")) / len(ids)
    length = np.linalg.norm(planted_head()[ids] + 0.2, axis=1).mean()
    assert moved["shift"] == pytest.approx(step / length, rel=0.05)
    assert moved["name"] in lmhead("compare", planted, later, "--tables").out
    lmhead("report", later, "--against", planted, "-o", tmp_path / "report.html")
    assert re.search(
        f"Topics moved</dt><dd>1 of 8, led by “{moved['name']}",
        (tmp_path / "report.html").read_text(),
    )


def test_noise_and_a_common_step_move_no_topic(lmhead, planted, tuned):
    assert "none of 8" in lmhead("compare", planted, tuned([]), "--tables").out


def test_words_of_several_topics_that_moved_as_one_are_spelled_out(lmhead, planted, tuned):
    later = tuned([*ids_of("weekdays")[:6], *ids_of("colours")[:2], *ids_of("gambling")[:2]])
    (theme,) = lmhead("compare", planted, later, "--json").json["topics"]["themes"]
    assert {*theme["words"][:8]} > {"Monday", "Saturday", "red", "blue"}
    assert "day" in theme["name"]
    assert not re.search(HIDDEN, lmhead("compare", planted, later, "--tables").out)
    revealed = lmhead("compare", planted, later, "--tables", "--reveal").out
    assert "casino" in revealed.partition("Clusters")[0]


def test_identical_heads_need_no_topics(lmhead, planted, monkeypatch):
    monkeypatch.delattr("lmhead_tui.features.topics.run.compute_topics")
    assert lmhead("compare", planted, planted, "--json").json["topics"] is None
