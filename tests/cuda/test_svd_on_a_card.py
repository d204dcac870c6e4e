"""What only a real card can get wrong: its rounding, its streams and its allocator."""

import numpy as np
import pytest
import torch

from lmhead_tui.checkpoint.rows import TensorRows
from lmhead_tui.compute.devices import run_where_it_fits
from lmhead_tui.compute.stream import RowStream
from lmhead_tui.spectrum.svd import streamed_svd
from tests.spectrum.test_svd import exact, head_of
from tests.threads import torch_threads


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("keep", [False, True])
def test_it_agrees_with_a_float64_svd_though_the_host_allows_tf32(card, dtype, keep):
    head = head_of(3001, 72, mean=10, decay=10).to(dtype)
    left, values = exact(head)
    torch.set_float32_matmul_precision("high")
    try:
        with torch_threads(4):
            spectrum = streamed_svd(RowStream(TensorRows(head), card, 256, keep))
    finally:
        torch.set_float32_matmul_precision("highest")
    np.testing.assert_allclose(spectrum.singular_values, values, rtol=1e-5)
    np.testing.assert_allclose(spectrum.wps, np.abs(left) @ values, rtol=1e-4)
    assert (spectrum.poles.ids[:, 0, 0] == left.argmax(0)).all()


def test_a_really_full_card_still_gives_the_result(card, pytestconfig):
    if not pytestconfig.getoption("--card"):
        pytest.skip("it needs a real card: make gpu-check")
    rows, notices = TensorRows(torch.randn(30_000, 1024)), []
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-5, card)
    try:
        spectrum = run_where_it_fits(streamed_svd, rows, card, notices.append)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0, card)
    assert spectrum.resolved == 1024
    assert len(notices) == 1
