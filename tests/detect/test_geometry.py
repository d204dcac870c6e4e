import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import hypergeom

from lmhead_tui.detect.concentration import find_concentrations
from lmhead_tui.detect.groups import similar_groups

ROWS = 20_000


def random_poles(random):
    return np.array([random.choice(ROWS, 50, replace=False) for _ in range(400)]).reshape(
        200, 2, 50
    )


def test_a_planted_concentration_is_found_with_its_exact_chance():
    poles = random_poles(np.random.default_rng(0)).clip(100)
    poles[7, 1, 10:18] = range(8)
    (found,) = find_concentrations(poles, dict.fromkeys(range(100), "spam"), ROWS)
    assert (found.vector, found.pole, found.category, found.count) == (7, "negative", "spam", 8)
    assert found.p_value == pytest.approx(400 * hypergeom.sf(7, ROWS, 100, 50))


def test_random_poles_hold_no_concentration():
    categories = {token_id: "abc"[token_id % 3] for token_id in range(900)}
    assert find_concentrations(random_poles(np.random.default_rng(1)), categories, ROWS) == []


@given(count=st.integers(0, 120), most=st.integers(1, 20))
def test_every_row_is_in_one_group_of_a_bounded_size(count, most):
    rows = np.random.default_rng(count).normal(size=(count, 6)).astype(np.float32).round()
    groups = similar_groups(rows, most)
    assert sorted(place for group in groups for place in group) == list(range(count))
    assert all(0 < len(group) <= most for group in groups)


def test_groups_follow_the_topics():
    random = np.random.default_rng(0)
    topics = random.permutation(np.arange(60) % 5)
    rows = random.normal(size=(5, 30))[topics] + 0.2 * random.normal(size=(60, 30))
    groups = similar_groups(rows.astype(np.float32), 18)
    assert sorted(topics[group].tolist() for group in groups) == [[t] * 12 for t in range(5)]
