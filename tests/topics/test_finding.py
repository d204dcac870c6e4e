"""Topics are the planted ones, the same on every run, and absent from noise."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from lmhead_tui.audit.geometry import rows_at
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.features.topics import axes, ordering, search, whitening
from lmhead_tui.features.topics.result import NO_TOPIC, NO_TOPICS
from lmhead_tui.features.topics.run import cached_topics, compute_topics, find_topics
from lmhead_tui.features.topics.splitting import Splitter
from lmhead_tui.progress import Cancelled
from tests.threads import torch_threads
from tests.topics.planted import ROWS, WIDTH, WORDS, ids_of, noise_head, planted_head, write_model


def leading_sets(topics):
    """Each topic's members, down to the size of the theme that leads it."""
    sizes = {key: len(ids_of(theme)) for theme in WORDS for key in ids_of(theme)}
    members = [topics.members.ids_of(index).tolist() for index in range(len(topics))]
    return sorted(sorted(ids[: sizes.get(ids[0])]) for ids in members)


PLANTED = sorted(map(ids_of, WORDS))


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_the_planted_topics_are_found_and_no_others(model, seed):
    assert leading_sets(compute_topics(model, seed)) == PLANTED


def test_products_in_bf16_find_them_too(model, monkeypatch):
    monkeypatch.setattr(axes, "has_bf16_units", lambda device: True)
    assert leading_sets(compute_topics(model)) == PLANTED


def test_a_wide_head_is_searched_in_its_leading_vectors(model, monkeypatch):
    monkeypatch.setattr(whitening, "MOST_DIMENSIONS", 48)
    topics = compute_topics(model)
    assert topics.axes.shape[1] == 48
    assert leading_sets(topics) == PLANTED


def test_the_thread_count_changes_nothing(model, monkeypatch):
    monkeypatch.setattr(axes, "BLOCK_ROWS", 200)
    monkeypatch.setattr(search, "BLOCK_ROWS", 200)
    runs = []
    for threads in (1, 3):
        with torch_threads(threads):
            runs.append(compute_topics(model))
    assert np.array_equal(runs[0].members.ids, runs[1].members.ids)
    assert np.array_equal(runs[0].members.scores, runs[1].members.scores)
    assert np.array_equal(runs[0].theme_codes, runs[1].theme_codes)


def test_members_go_down_to_the_cut_and_the_vcs_is_that_of_centred_rows(model):
    topics, head = find_topics(model), planted_head()
    centred = head - head.mean(0)
    for index in range(len(topics)):
        scores = topics.members.scores_of(index)
        assert (np.diff(scores) <= 0).all()
        assert scores[-1] >= topics.cut
        rows = centred[topics.members.ids_of(index, 20)]
        cosines = torch.cosine_similarity(torch.tensor(rows[:, None]), torch.tensor(rows), dim=2)
        expected = (cosines.sum() - len(rows)) / (len(rows) ** 2 - len(rows))
        assert topics.centred_vcs[index] == pytest.approx(float(expected), abs=1e-4)


NOISES = {
    "gaussian": lambda random: random.normal(size=(ROWS, WIDTH)),
    "uniform": lambda random: random.uniform(size=(ROWS, WIDTH)),
    "a mean and a falling spectrum": lambda random: noise_head(5),
    "narrow": lambda random: random.normal(size=(ROWS, 3)),
    "one column": lambda random: random.normal(size=(ROWS, 1)),
    "low rank": lambda random: random.normal(size=(ROWS, 8)) @ random.normal(size=(8, WIDTH)),
    "nearly low rank": lambda random: noise_head() * np.r_[[1] * 8, [0.02] * (WIDTH - 8)],
    "padded": lambda random: np.r_[noise_head(), np.ones((40, WIDTH))],
    "equal rows": lambda random: np.ones((ROWS, WIDTH)),
}


@pytest.mark.parametrize("kind", NOISES)
def test_a_head_of_noise_has_no_topics_and_says_so(kind, tmp_path, lmhead):
    folder = write_model(tmp_path / "noise", NOISES[kind](np.random.default_rng(0)))
    run = lmhead("topics", folder, "--json")
    assert run.json == []
    assert NO_TOPICS in run.err


def test_they_are_cached_and_then_need_no_torch(model, planted):
    assert cached_topics(model) is None
    stages = []
    topics = find_topics(model, lambda *told: stages.append(told))
    assert [done == total for _, done, total in stages if total][-2:] == [False, True]
    again = cached_topics(open_model(str(planted), OpenOptions()))
    assert np.array_equal(again.members.ids, topics.members.ids)
    code = (
        "import sys; from lmhead_tui.cli import main\n"
        f"try: main(['topics', {str(planted)!r}, '--search', 'red'])\n"
        "finally: assert not {'torch', 'scipy'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "purple" in done.stdout


def test_a_stopped_search_leaves_nothing_and_can_start_again(model):
    def stop(stage, done, total):
        if done:
            raise Cancelled

    with pytest.raises(Cancelled):
        find_topics(model, stop)
    assert cached_topics(model) is None
    assert len(find_topics(model)) == len(WORDS)


def test_each_token_has_its_strongest_topic(model):
    topics = find_topics(model)
    strongest = topics.strongest(model.rows)
    assert [len(set(strongest[ids_of(theme)])) for theme in WORDS] == [1] * len(WORDS)
    assert (strongest == NO_TOPIC).sum() > 0.9 * ROWS
    red = ids_of("colours")[0]
    assert topics.of_token(red)[0][0] == strongest[red]


def test_a_row_splits_exactly_and_linearly_and_mostly_into_its_own_topic(model):
    topics = find_topics(model)
    splitter = Splitter(topics, model.spectrum)
    ottawa, red = ids_of("places")[0], ids_of("colours")[0]
    one, other = rows_at(model, [ottawa, red]).astype(float)
    split = splitter.split(one)
    assert split.topics[0] == topics.strongest(model.rows)[ottawa]
    assert split.parts.sum(0) + split.rest == pytest.approx(one - splitter.mean_row)
    assert np.linalg.norm(split.parts[0]) > np.linalg.norm(split.rest)
    both = splitter.split(one + other - splitter.mean_row, split.topics)
    assert both.parts == pytest.approx(split.parts + splitter.split(other, split.topics).parts)


def test_the_lexicons_theme_is_found_where_there_are_too_few_axes_for_all(model, monkeypatch):
    def times_found():
        return sum(ids_of("gambling") in leading_sets(compute_topics(model, n)) for n in range(5))

    monkeypatch.setattr(axes, "MOST_TOPICS", 24)
    assert times_found() == 5
    monkeypatch.setattr("lmhead_tui.features.topics.run.lexicon_hits", lambda *given: {})
    assert times_found() < 5


def test_the_quick_top_k_is_the_plain_one():
    values = torch.randn(50, 192, generator=torch.Generator().manual_seed(0))
    assert all(map(torch.equal, axes._largest(values, 4), values.topk(4)))


def test_related_topics_are_neighbours_in_the_list():
    random = np.random.default_rng(0)
    families = random.permutation(np.arange(120) // 20)
    directions = random.normal(size=(6, 32))[families] + 0.5 * random.normal(size=(120, 32))
    cosines = ordering.likeness(directions.astype(np.float32), np.ones(32, np.float32))
    groups = np.zeros(120, np.uint8)
    order = ordering.list_order(cosines, groups, np.ones(120, np.float32))
    assert sorted(order) == list(range(120))
    assert np.count_nonzero(np.diff(families[order])) == 5
