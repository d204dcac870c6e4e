"""The fake card raises where a real one would. With a real card, the same cases are put to it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from lmhead_tui.compute.stream import RowStream
from lmhead_tui.spectrum import svd

REFUSED = {
    "sum": lambda there, here: there + here,
    "product": lambda there, here: there @ here,
    "concatenation": lambda there, here: torch.cat([there, here]),
    "numpy": lambda there, here: (2 * there[:2]).numpy(),
    "asarray": lambda there, here: np.asarray(there),
    "index from the card": lambda there, here: here[there.argsort()],
    "indexed assignment": lambda there, here: there.__setitem__(here.argsort(), here),
    "into a cpu scalar": lambda there, here: torch.zeros(()).add_(there.sum()),
    "cpu generator": lambda there, here: there.normal_(generator=torch.Generator()),
}
ALLOWED = {
    "cpu scalar": lambda there, here: there * here[0],
    "index from the cpu": lambda there, here: there[here.argsort()],
    "copy": lambda there, here: there.copy_(here),
    "like": lambda there, here: here.to(there) + there.new_ones(4) + torch.ones_like(there),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_cuda_refuses_is_refused_in_any_thread(card, case):
    pair = torch.ones(4, device=card), torch.ones(4)
    with pytest.raises((RuntimeError, TypeError), match=r"device|numpy"):
        REFUSED[case](*pair)
    with ThreadPoolExecutor(1) as pool:
        assert isinstance(pool.submit(REFUSED[case], *pair).exception(), RuntimeError | TypeError)


@pytest.mark.parametrize("case", ALLOWED)
def test_what_cuda_allows_stays_on_the_card(card, case):
    result = ALLOWED[case](torch.ones(4, device=card), torch.ones(4))
    assert result.device == card
    assert result.cpu().numpy().shape == (4,)


def test_a_mismatch_planted_in_a_worker_fails_the_analysis(card, lmhead, tiny_model, monkeypatch):
    sample = RowStream.sample
    monkeypatch.setattr(RowStream, "sample", lambda stream, count: sample(stream, count).cpu())
    with pytest.raises(RuntimeError, match="same device"):
        lmhead("analyze", tiny_model, "--device", card)


def test_a_planted_numpy_call_fails_the_analysis(card, lmhead, tiny_model, monkeypatch):
    monkeypatch.setattr(svd, "chance_vcs", lambda unit_sum, lengths: unit_sum.numpy().sum())
    with pytest.raises(TypeError, match="numpy"):
        lmhead("analyze", tiny_model, "--device", card)
