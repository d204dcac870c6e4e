"""A host program's settings neither spoil a result nor are changed by a call."""

import logging
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
import torch
import transformers

from lmhead_tui import audit_tensor, open_audit
from lmhead_tui.compute.precision import full_precision
from lmhead_tui.compute.threads import thread_map
from lmhead_tui.process_wide import quiet_transformers
from lmhead_tui.progress import Cancelled
from tests.threads import torch_threads
from tests.tiny import tiny_head, tiny_tokenizer

CUDA, ONEDNN = torch.backends.cuda.matmul, torch.backends.mkldnn.matmul
WAIT = 60
PRECISIONS = {
    "untouched": lambda: None,
    "high": lambda: torch.set_float32_matmul_precision("high"),
    "medium": lambda: torch.set_float32_matmul_precision("medium"),
    "allow_tf32": lambda: setattr(CUDA, "allow_tf32", True),
    "cuda alone": lambda: setattr(CUDA, "fp32_precision", "tf32"),
    "onednn alone": lambda: setattr(ONEDNN, "fp32_precision", "bf16"),
    "inherited": lambda: setattr(torch.backends, "fp32_precision", "tf32"),
}


def in_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def settings():
    try:
        overall = torch.get_float32_matmul_precision()
    except RuntimeError:
        overall = "mixed"
    return {
        "precision": (overall, CUDA.fp32_precision, ONEDNN.fp32_precision),
        "threads": (torch.get_num_threads(), in_new_thread(torch.get_num_threads)),
        "switch interval": sys.getswitchinterval(),
    }


def analyse(progress=lambda *told: None):
    tokenizer = tiny_tokenizer()
    audit = audit_tensor(tiny_head(tokenizer), tokenizer, device="cpu", progress=progress)
    return audit.summary().singular_values


def default_precision():
    torch.set_float32_matmul_precision("highest")
    CUDA.fp32_precision = ONEDNN.fp32_precision = torch.backends.fp32_precision = "none"


@pytest.fixture(autouse=True)
def host():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(0.0040015)  # Read back and set again, it would lose a microsecond.
    default_precision()
    with torch_threads(3):
        yield
    default_precision()
    sys.setswitchinterval(interval)


@pytest.mark.parametrize("name", PRECISIONS)
def test_each_back_ends_precision_is_set_aside_and_restored(name):
    PRECISIONS[name]()
    before = settings()
    with full_precision():
        assert settings()["precision"] == ("highest", "ieee", "ieee")
        assert not CUDA.allow_tf32
    assert settings() == before


def test_an_inherited_precision_is_still_inherited_afterwards():
    torch.backends.fp32_precision = "tf32"
    analyse()
    torch.backends.fp32_precision = "ieee"
    assert (CUDA.fp32_precision, ONEDNN.fp32_precision) == ("ieee", "ieee")


@pytest.mark.parametrize("mode", [torch.inference_mode, lambda: torch.autocast("cpu")])
def test_a_hosts_mode_changes_no_result(mode):
    with mode():
        found = analyse()
    assert found == analyse()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_a_hosts_default_device_and_dtype_change_no_result(tiny_model, dtype):
    expected = analyse()
    torch.set_default_dtype(dtype)
    torch.set_default_device("meta")
    try:
        assert open_audit(tiny_model).summary().singular_values == pytest.approx(expected, 1e-5)
        made = torch.ones(1)
        assert (made.dtype, made.device) == (dtype, torch.device("meta"))
    finally:
        torch.set_default_dtype(torch.float32)
        torch.set_default_device(None)


def test_two_jobs_that_overlap_leave_everything_as_it_was():
    """The first to start is the first to end, while the second is in the middle of a pass."""
    ONEDNN.fp32_precision = "bf16"
    before = settings()
    first_in, second_in, first_out = Event(), Event(), Event()
    seen = []

    def job(arrived, go_on):
        def progress(stage, done, total):
            if stage == "SVD" and done:
                arrived.set()
                assert go_on.wait(WAIT)
                seen.append(ONEDNN.fp32_precision)

        analyse(progress)
        return torch.get_num_threads()

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(job, first_in, second_in)
        assert first_in.wait(WAIT)
        assert in_new_thread(torch.get_num_threads) == 3
        second = pool.submit(job, second_in, first_out)
        assert first.result() == 3
        first_out.set()
        assert second.result() == 3
    assert set(seen) == {"ieee"}
    assert settings() == before


def test_a_cancelled_job_leaves_everything_as_it_was():
    def cancel(stage, done, total):
        if stage == "SVD" and done:
            raise Cancelled

    before = settings()
    with pytest.raises(Cancelled) as still_held:
        analyse(cancel)
    assert still_held.traceback
    assert settings() == before


def test_workers_share_the_threads_and_keep_the_order():
    with torch_threads(8):
        found = list(thread_map(lambda item: (item, torch.get_num_threads()), range(20)))
        assert found == [(item, 2) for item in range(20)]
        pairs = list(zip(thread_map(abs, range(5)), thread_map(abs, range(5)), strict=True))
        assert len(pairs) == 5
        assert settings()["threads"] == (8, 8)


def test_transformers_speaks_again_only_when_the_last_job_ends():
    def state():
        return transformers.logging.get_verbosity(), list(warnings.filters)

    before, first, second = state(), quiet_transformers(), quiet_transformers()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert state()[0] == logging.CRITICAL
    second.__exit__(None, None, None)
    assert state() == before
