import numpy as np
import pytest
from scipy.stats import hypergeom

from lmhead_tui.detect.concentration import find_concentrations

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
