import numpy as np
import pytest

from lmhead_tui.spectrum.curve import describe_curve


@pytest.mark.parametrize(
    ("ratio", "fall", "shape"),
    [(1.9, 2, "gentle slope"), (3.82, 3.35, "steps"), (5.92, 1.6, "cliff then plateau")],
)
def test_the_papers_models_get_the_papers_shapes(ratio, fall, shape):
    curve = describe_curve(np.r_[ratio, np.geomspace(1, 1 / fall, 19)], 20)
    assert (curve.shape, curve.ratio) == (shape, pytest.approx(ratio))


def test_effective_rank_counts_equal_values():
    assert describe_curve(np.array([2.0] * 7 + [0.0] * 3), 7).effective_rank == pytest.approx(7)


def test_a_head_of_rank_one_has_no_ratio():
    assert describe_curve(np.array([3.0, 1e-9]), 1).ratio is None
