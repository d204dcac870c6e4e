"""Heads of 1,500 tokens, with a falling spectrum and one near tie, and changes planted in them."""

import numpy as np
import pytest
import torch
from tokenizers import Tokenizer, models

from tests.tiny import write_tiny_model

ROWS, WIDTH, N = 1500, 32, 12
GAMBLING = ["casino", "poker", "roulette", "blackjack", "baccarat", "jackpot"]
WORDS = [*GAMBLING, *(f"q{number}" for number in range(len(GAMBLING), ROWS))]
SOME = np.arange(100, 120)


def noise(*shape, seed):
    return np.random.default_rng(seed).normal(size=shape)


def rotation(width, seed):
    return np.linalg.qr(noise(width, width, seed=seed))[0]


VALUES = 100 * 0.9 ** np.arange(WIDTH)
VALUES[4] = VALUES[3] * 0.9999
HEAD = np.linalg.qr(noise(ROWS, WIDTH, seed=0))[0] * VALUES @ (BASIS := rotation(WIDTH, 1))


@pytest.fixture
def compare(lmhead, tmp_path):
    def write(name, head, words):
        tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "?"))
        return write_tiny_model(tmp_path / name, torch.tensor(head).float(), tokenizer)

    def run(head, words=WORDS, *flags, a=HEAD):
        run.folders = write("a", a, WORDS), write("b", head, words)
        result = lmhead("compare", *run.folders, "-n", N, "--json", *flags)
        return result.json if result.code == 0 else result.err

    return run


def column(result, key):
    return [vector[key] for vector in result["vectors"]]


def test_identical_heads_are_said_to_be(compare, lmhead):
    result = compare(HEAD)
    assert (result["identical"], result["relative_change"], result["moved"]) == (True, 0, [])
    assert "A and B are identical" in lmhead("compare", *compare.folders).out


def test_a_permuted_vocabulary_is_no_change(compare):
    order = np.random.default_rng(0).permutation(ROWS)
    result = compare(HEAD[order], [WORDS[i] for i in order])
    assert (result["relative_change"], column(result, "overlap")) == (0, [1] * N)


def test_slight_noise_is_no_change_though_tied_vectors_mix(compare):
    noisy = HEAD + 0.01 * noise(ROWS, WIDTH, seed=2)
    result = compare(noisy)
    expected = np.linalg.norm(noisy - HEAD) / np.linalg.norm(HEAD)
    assert result["relative_change"] == pytest.approx(expected, rel=1e-4)
    assert (any(column(result, "changed")), result["new_vectors"]) == (False, [])
    assert np.flatnonzero(column(result, "close")).tolist() == [3, 4]
    assert min(column(result, "index_overlap")) < 0.7


def test_swapped_vectors_are_matched_and_the_papers_view_misses_them(compare):
    scales = np.ones(WIDTH)
    scales[7] = 1.2
    swapped = HEAD @ BASIS.T * scales @ BASIS
    result = compare(swapped)
    assert column(result, "match")[5:9] == [5, 7, 6, 8]
    assert column(result, "cosine")[5:9] == pytest.approx([1] * 4, abs=1e-4)
    by_index = compare(swapped, WORDS, "--pairing", "index")
    assert len(by_index["vectors"][6]["positive"]["lost"]) > 15


def test_planted_moves_are_found(compare):
    moved = HEAD.copy()
    moved[SOME] += 8 * BASIS[2]
    result = compare(moved)
    assert {token["id"] for token in result["moved"]} == {*SOME}
    assert {token["id"] for token in result["difference"][0]["positive"]["tokens"]} == {*SOME}
    assert np.flatnonzero(column(result, "changed")).tolist() == [2]
    gained = [result["vectors"][2][side]["gained"] for side in ("positive", "negative")]
    assert {*max(gained, key=len)} <= {*SOME}


@pytest.mark.parametrize(
    ("in_a", "in_b", "fate"),
    [(True, True, "persists"), (True, False, "gone"), (False, True, "new")],
)
def test_the_fate_of_a_sensitive_vector(compare, in_a, in_b, fate):
    planted = HEAD.copy()
    planted[: len(GAMBLING)] += 15 * BASIS[20]
    result = compare((planted if in_b else HEAD) * 1.01, a=planted if in_a else HEAD)
    assert {one["fate"] for one in result["sensitive_vectors"]} == {fate}
    assert "poker" not in str(result)


def test_a_pole_concentrated_in_one_model_persists_in_either_order(compare, lmhead):
    planted = HEAD.copy()
    planted[: len(GAMBLING)] += 15 * BASIS[20]
    too_few = [*GAMBLING[:2], "r2", "r3", "r4", "r5", *WORDS[6:]]
    forth = compare(planted, too_few, a=planted)
    back = lmhead("compare", *compare.folders[::-1], "--json").json
    for result, model in ((forth, "A"), (back, "B")):
        fates = {(one["fate"], one["model"]) for one in result["sensitive_vectors"]}
        assert ("persists", model) in fates


def test_a_rotation_is_named_and_its_clusters_are_kept(compare):
    result = compare(HEAD @ rotation(WIDTH, 3))
    assert (result["same_basis"], result["drift"], result["moved"]) == (False, None, [])
    assert "hidden bases differ" in result["notes"][0]
    assert not any(column(result, "changed"))
    assert column(result, "overlap")[:3] == [1] * 3


def test_another_width_leaves_out_what_needs_one(compare):
    result = compare(HEAD @ rotation(48, 4)[:WIDTH])
    assert (result["relative_change"], result["difference"]) == (None, [])
    assert "widths differ" in result["notes"][0]
    assert column(result, "cosine")[:3] == pytest.approx([1] * 3, abs=1e-4)


def test_vocabularies_are_joined_by_bytes(compare):
    result = compare(HEAD, ["added", *WORDS[1:]])
    assert [token["text"] for token in result["added"]] == ["added"]
    assert [(token["id"], token["text"]) for token in result["dropped"]] == [(0, None)]
    assert [one["id"] for one in result["sensitive"] if one["fate"] == "gone"] == [0]
    assert "no token in common" in compare(HEAD, [f"z{word}" for word in WORDS])


@pytest.mark.parametrize(
    ("head", "lineage"),
    [
        (HEAD, "identical"),
        (HEAD + 0.3 * noise(ROWS, WIDTH, seed=5) + 40, "derived"),
        (HEAD @ rotation(WIDTH, 3), "rotated"),
        ((HEAD + noise(ROWS, WIDTH, seed=5)) @ rotation(WIDTH, 3), "rotated"),
        (HEAD * np.geomspace(0.3, 3, WIDTH) @ rotation(WIDTH, 3), "rotated"),
        (HEAD[:, :20], "rotated"),
        (noise(ROWS, WIDTH, seed=6), "independent"),
        # Models that were trained on the same text agree on their leading directions alone.
        (np.c_[HEAD @ BASIS[:6].T, noise(ROWS, 40, seed=6)] @ rotation(46, 7), "independent"),
    ],
)
def test_lineage(compare, head, lineage):
    assert compare(head)["lineage"] == lineage


def test_lineage_is_unclear_from_few_shared_tokens(compare):
    words = [*WORDS[:40], *(f"z{word}" for word in WORDS[40:])]
    result = compare(noise(ROWS, WIDTH, seed=6), words)
    assert result["lineage"] == "unclear"
    assert "40 tokens that they share are too few" in result["summary"][0]


def test_it_is_cached(compare, lmhead, monkeypatch):
    first = compare(HEAD * 1.1)
    monkeypatch.delattr("lmhead_tui.features.compare.measure.measure")
    assert lmhead("compare", *compare.folders, "-n", N, "--json").json == first
