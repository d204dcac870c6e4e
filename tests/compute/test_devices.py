from contextlib import nullcontext
from unittest.mock import patch

import pynvml
import pytest
import torch
from tokenizers import Tokenizer, models

from lmhead_tui.checkpoint.rows import TensorRows
from lmhead_tui.compute import memory
from lmhead_tui.compute.devices import choose_device, run_where_it_fits
from lmhead_tui.compute.stream import FEWEST_BLOCK_ROWS
from lmhead_tui.errors import LmheadError
from tests.tiny import write_tiny_model

CARD = torch.device("cuda:1")
ROWS = TensorRows(torch.ones(20_000, 64))


def run_fitting(most_rows, error=None):
    """Each attempt as (device, rows in a block, whether the head is kept), and the notices."""
    attempts, notices = [], []

    def job(stream):
        attempts.append((stream.device.type, stream.block_rows, stream._kept is not None))
        if stream.device == CARD and stream.block_rows > most_rows:
            raise error or torch.OutOfMemoryError("CUDA out of memory")

    run_where_it_fits(job, ROWS, CARD, notices.append)
    return attempts, notices


def test_a_head_that_fits_stays_on_the_card(fake_cards):
    assert run_fitting(10**6) == ([("cuda", 8192, True)], [])


def test_out_of_memory_shrinks_the_blocks(fake_cards):
    attempts, notices = run_fitting(3000)
    assert attempts[1:] == [("cuda", 8192, False), ("cuda", 2048, False)]
    assert not notices


@pytest.mark.parametrize("error", [None, RuntimeError("CUBLAS_STATUS_ALLOC_FAILED")])
def test_a_full_card_gives_way_to_the_cpu_with_a_notice(fake_cards, error):
    attempts, notices = run_fitting(0, error)
    assert attempts[-2:] == [("cuda", FEWEST_BLOCK_ROWS, False), ("cpu", 8192, False)]
    assert notices == ["cuda:1 ran out of memory, so the work moved to the CPU."]


def test_a_card_too_full_to_answer_is_not_tried(fake_cards):
    fake_cards.free[1] = 0
    assert run_fitting(10**6)[0] == [("cpu", 8192, False)]


def test_the_cpu_is_checked_for_room_before_it_takes_over(fake_cards, monkeypatch):
    monkeypatch.setattr(memory, "_room_in_control_groups", lambda: [10**6])
    with pytest.raises(LmheadError, match="needs about"):
        run_fitting(0)


def test_a_card_with_little_free_starts_small(fake_cards):
    fake_cards.free[1] = 12_000_000
    assert run_fitting(10**6)[0] == [("cuda", 2048, False)]


def test_other_faults_are_not_taken_for_a_full_card(fake_cards):
    with pytest.raises(RuntimeError, match="illegal"):
        run_fitting(0, RuntimeError("an illegal memory access"))


def test_the_cpu_allocators_refusal_counts_as_out_of_memory():
    with pytest.raises(RuntimeError) as refusal:
        torch.empty(1 << 60, dtype=torch.uint8)
    assert memory.is_out_of_memory(refusal.value)


def test_a_whole_analysis_shrinks_until_it_fits(fake_cards, lmhead, tmp_path):
    head = torch.randn(6000, 16, generator=torch.Generator().manual_seed(0))
    tokenizer = Tokenizer(models.WordLevel({f"w{n}": n for n in range(len(head))}, "w0"))
    fake_cards.largest_tensor = head.nbytes - 1
    folder = write_tiny_model(tmp_path / "model", head, tokenizer)
    result = lmhead("analyze", folder, "--device", CARD, "--json").json
    assert result["device"] == "cuda:1"
    assert result["singular_values"] == pytest.approx(torch.linalg.svdvals(head).tolist(), 1e-4)


def test_cuda_is_the_card_that_the_host_chose(fake_cards):
    torch.cuda.set_device(1)
    assert choose_device("cuda") == choose_device("auto") == CARD


@pytest.mark.parametrize("first", [0, 10**9])
def test_auto_is_the_emptiest_card(fake_cards, first):
    fake_cards.free[0] = first
    assert choose_device("auto") == CARD
    assert not fake_cards.contexts


def test_an_analysis_starts_cuda_only_on_the_card_that_it_uses(fake_cards, lmhead, tiny_model):
    fake_cards.free[0] //= 2
    assert lmhead("analyze", tiny_model, "--json").json["device"] == "cuda:1"
    assert fake_cards.contexts == fake_cards.used == {1}


def test_cuda_is_asked_where_nvml_cannot_answer(fake_cards):
    fake_cards.free[0] //= 2
    missing = pynvml.NVMLError(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)
    with patch.object(pynvml, "nvmlInit", side_effect=missing):
        assert choose_device("auto") == CARD


@pytest.mark.parametrize(
    ("built", "usable"),
    [("sm_75 sm_90a", True), ("compute_86", True), ("gfx942", True), ("sm_86 sm_100", False)],
)
def test_a_card_that_torch_has_no_code_for_is_left_out(fake_cards, built, usable):
    with patch.object(torch.cuda, "get_arch_list", built.split):
        assert choose_device("auto").type == ("cuda" if usable else "cpu")
        with nullcontext() if usable else pytest.raises(LmheadError, match="no code for that GPU"):
            choose_device("cuda")


@pytest.mark.parametrize("name", ["cuda:99", "mps", "gpu"])
def test_an_unknown_device_is_refused_with_the_choices(name):
    with pytest.raises(LmheadError, match="auto, cpu"):
        choose_device(name)
