import pytest
import torch

from lmhead_tui.checkpoint.rows import TensorRows
from lmhead_tui.compute import devices
from lmhead_tui.compute.stream import FEWEST_BLOCK_ROWS
from lmhead_tui.errors import LmheadError
from lmhead_tui.spectrum.svd import streamed_svd

CUDA = torch.device("cuda")
ROWS = TensorRows(torch.ones(20_000, 64))


@pytest.fixture
def card(monkeypatch):
    """A stand-in for a card. Each attempt is recorded as (device, rows in a block, kept)."""
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (2**33, 2**33))
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: None)
    monkeypatch.setattr(
        devices, "RowStream", lambda rows, device, size=None, keep=False: (device.type, size, keep)
    )


def run_fitting(most_rows, error=None):
    attempts, notices = [], []

    def job(stream):
        attempts.append(stream)
        if stream[0] == "cuda" and stream[1] > most_rows:
            raise error or torch.OutOfMemoryError("CUDA out of memory")

    devices.run_where_it_fits(job, ROWS, CUDA, notices.append)
    return attempts, notices


def test_a_head_that_fits_stays_on_the_card(card):
    assert run_fitting(10**6) == ([("cuda", 8192, True)], [])


def test_out_of_memory_shrinks_the_blocks(card):
    attempts, notices = run_fitting(3000)
    assert attempts[1:] == [("cuda", 8192, False), ("cuda", 2048, False)]
    assert not notices


@pytest.mark.parametrize("error", [None, RuntimeError("CUBLAS_STATUS_ALLOC_FAILED")])
def test_a_full_card_gives_way_to_the_cpu_with_a_notice(card, error):
    attempts, notices = run_fitting(0, error)
    assert attempts[-2:] == [("cuda", FEWEST_BLOCK_ROWS, False), ("cpu", None, False)]
    assert "moved to the CPU" in notices[0]


def test_a_card_with_little_free_starts_small(card, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (12_000_000, 2**33))
    assert run_fitting(10**6)[0] == [("cuda", 2048, False)]


def test_other_faults_are_not_taken_for_a_full_card(card):
    with pytest.raises(RuntimeError, match="illegal"):
        run_fitting(0, RuntimeError("an illegal memory access"))


@pytest.mark.parametrize("name", ["cuda:99", "mps", "gpu"])
def test_an_unknown_device_is_refused_with_the_choices(name):
    with pytest.raises(LmheadError, match="auto, cpu"):
        devices.choose_device(name)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
def test_a_really_full_card_still_gives_the_result():
    rows, notices = TensorRows(torch.randn(30_000, 1024)), []
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-5)
    try:
        spectrum = devices.run_where_it_fits(streamed_svd, rows, CUDA, notices.append)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert spectrum.resolved == 1024
    assert len(notices) == 1
