"""What only a card can get wrong: its rounding, its streams, its allocator and its waits."""

import numpy as np
import pytest
import torch

from lmhead_tui.checkpoint.rows import TensorRows
from lmhead_tui.compute.devices import run_where_it_fits
from lmhead_tui.compute.stream import RowStream
from lmhead_tui.spectrum.gram import gram_and_mean
from lmhead_tui.spectrum.projection import project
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


@pytest.mark.parametrize("block_rows", [40, 100, 1024])
def test_a_card_lists_the_same_poles_and_breaks_ties_by_id(card, block_rows):
    head = torch.randint(-40, 40, (3001, 6), generator=torch.Generator().manual_seed(0)).float()
    stream = RowStream(TensorRows(head), card, block_rows)
    found = project(stream, torch.eye(6, device=card), 50, lambda rows: None).pole_ids.cpu()
    for side, signed in enumerate([-head, head]):
        assert torch.equal(found[:, side], signed.argsort(dim=0, stable=True)[:50].T)


@pytest.mark.parametrize("keep", [False, True])
def test_neither_pass_waits_for_the_card_between_blocks(fake_cards, keep):
    card, rows = torch.device("cuda:1"), TensorRows(head_of(4096, 8))

    def waits(block_rows):
        stream, directions = RowStream(rows, card, block_rows, keep), torch.eye(8, device=card)
        fake_cards.waits.clear()
        gram_and_mean(stream, lambda rows: None)
        project(stream, directions, 50, lambda rows: None)
        return list(fake_cards.waits)

    assert waits(128) == waits(4096) != []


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
