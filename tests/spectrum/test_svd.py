import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lmhead_tui.checkpoint.rows import TensorRows
from lmhead_tui.compute import kernel
from lmhead_tui.compute.stream import CPU, RowStream
from lmhead_tui.errors import LmheadError
from lmhead_tui.spectrum.result import NEGATIVE, POLE_DEPTH, POSITIVE
from lmhead_tui.spectrum.svd import poles_along, streamed_svd
from lmhead_tui.spectrum.wps import summarise_wps
from tests.threads import torch_threads


@pytest.fixture(autouse=True, scope="module", params=[1, 3], ids="{} threads".format)
def threads(request):
    with torch_threads(request.param):
        yield


def head_of(rows, width, seed=0, mean=0.0, decay=1.0):
    """Its singular values fall by the factor `decay`, under a mean `mean` times a row's length."""
    random = np.random.default_rng(seed)
    basis = np.linalg.qr(random.normal(size=(width, width)))[0]
    head = random.normal(size=(rows, width)) * np.geomspace(1, 1 / decay, width) @ basis
    shift = random.normal(size=width)
    head += mean * np.linalg.norm(head, axis=1).mean() * shift / np.linalg.norm(shift)
    return torch.from_numpy(head).float()


def spectrum_of(head, block_rows=None, keep=False):
    return streamed_svd(RowStream(TensorRows(head), CPU, block_rows, keep))


def exact(head):
    left, values, _ = np.linalg.svd(head.double().numpy(), full_matrices=False)
    largest = np.abs(left).argmax(0)
    return left * np.sign(left[largest, np.arange(left.shape[1])]), values


def mean_cosine(rows):
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return (unit @ unit.T)[np.triu_indices(len(rows), 1)].mean()


@given(
    rows=st.integers(1, 3000),
    width=st.integers(1, 96),
    seed=st.integers(0, 2**16),
    mean=st.sampled_from([0, 1, 10, 30]),
    decay=st.sampled_from([1, 10, 100]),
    dtype=st.sampled_from([torch.float32, torch.bfloat16, torch.float16]),
    block_rows=st.sampled_from([None, 64, 333]),
)
def test_it_agrees_with_a_float64_svd(rows, width, seed, mean, decay, dtype, block_rows):
    head = head_of(rows, width, seed, mean, decay).to(dtype)
    left, values = exact(head)
    spectrum = spectrum_of(head, block_rows)
    large = values > 1e-3 * values[0]
    assert len(spectrum.singular_values) == min(rows, width)
    np.testing.assert_allclose(spectrum.singular_values[large], values[large], rtol=1e-4)
    np.testing.assert_allclose(spectrum.wps, np.abs(left) @ values, rtol=1e-4)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_heads_scale_does_not_matter(scale):
    head = head_of(900, 32, mean=3)
    np.testing.assert_allclose(spectrum_of(head * scale).wps, spectrum_of(head).wps * scale, 1e-4)


@pytest.mark.parametrize(("block_rows", "keep"), [(None, False), (100, False), (512, True)])
def test_both_poles_of_every_vector_are_the_extremes_of_u(block_rows, keep):
    head = head_of(2500, 20, mean=1, decay=10)
    left, _ = exact(head)
    poles = spectrum_of(head, block_rows, keep).poles
    for side, sign in ((POSITIVE, -1), (NEGATIVE, 1)):
        ids = np.argsort(sign * left, axis=0, kind="stable")[:POLE_DEPTH].T
        scores = np.take_along_axis(left.T, ids, 1)
        np.testing.assert_allclose(poles.scores[:, side], scores, atol=1e-5)
        assert (poles.ids[:, side] == ids).mean() > 0.99


def test_vcs_is_the_mean_cosine_of_a_clusters_rows():
    head = head_of(700, 16, mean=1, decay=5)
    rows, spectrum = head.double().numpy(), spectrum_of(head)
    for vector, side, k in [(0, POSITIVE, 20), (3, NEGATIVE, 2), (15, POSITIVE, POLE_DEPTH)]:
        cluster, at = rows[spectrum.poles.ids[vector, side, :k]], (vector, side, k - 1)
        assert spectrum.poles.vcs[at] == pytest.approx(mean_cosine(cluster), abs=1e-5)
        centred = mean_cosine(cluster - rows.mean(0))
        assert spectrum.poles.centred_vcs[at] == pytest.approx(centred, abs=1e-4)
    assert spectrum.chance_vcs == pytest.approx(mean_cosine(rows), abs=1e-5)


def test_the_right_vectors_are_signed_like_the_poles():
    head = head_of(400, 12, decay=10)
    spectrum = spectrum_of(head)
    left = head.numpy() @ spectrum.load_right_vectors().T / spectrum.singular_values
    np.testing.assert_allclose(left, exact(head)[0], atol=1e-5)


def test_deeper_poles_go_on_from_the_cached_ones():
    head = head_of(600, 10, decay=10)
    spectrum = spectrum_of(head)
    directions, mean = torch.tensor(spectrum.load_right_vectors()), torch.tensor(spectrum.mean_row)
    deep = poles_along(RowStream(TensorRows(head), torch.device("cpu")), directions, mean, 200)
    assert (deep.ids[:, :, :POLE_DEPTH] == spectrum.poles.ids).all()
    assert (np.diff(deep.scores[:, POSITIVE]) <= 0).all()


def test_equal_rows_are_listed_by_id_however_many_threads_run():
    head = head_of(1500, 8)
    head[100:1400:10] = 9 * head[0]
    for threads in (1, 4):
        with torch_threads(threads):
            leading = spectrum_of(head, block_rows=64).poles.ids[0, POSITIVE]
        assert leading.tolist() == list(range(100, 100 + 10 * POLE_DEPTH, 10))


def test_values_past_the_heads_rank_are_unresolved():
    spectrum = spectrum_of(head_of(500, 5) @ head_of(5, 30, seed=1))
    assert spectrum.resolved == 5
    assert np.isfinite(spectrum.wps).all()


def test_zero_rows_have_no_wps_and_spoil_nothing():
    head = head_of(80, 8)
    head[40:] = 0
    spectrum = spectrum_of(head)
    assert not spectrum.wps[40:].any()
    assert np.isfinite(spectrum.poles.vcs[:, :, 1:]).all()


@pytest.mark.parametrize(
    ("value", "cause"), [(np.nan, "row 70"), (np.inf, "row 70"), (1e30, "large")]
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_head_that_is_not_finite_is_refused(value, cause, dtype):
    head = head_of(200, 64).to(dtype)
    head[70, 3] = value
    with pytest.raises(LmheadError, match=cause):
        spectrum_of(head)


def test_a_head_of_zeros_is_refused():
    with pytest.raises(LmheadError, match="all zeros"):
        spectrum_of(torch.zeros(50, 4))


def test_the_callers_head_is_not_changed():
    head = head_of(300, 8, mean=2)
    before = head.clone()
    spectrum_of(head)
    assert torch.equal(head, before)


def test_wps_candidates_follow_the_paper():
    wps = torch.tensor([10.0] * 30 + [11.0] * 30 + [1.0, 2.0])
    summary = summarise_wps(wps.numpy())
    assert summary.threshold == pytest.approx(float(wps.mean() - 2 * wps.std()))
    assert summary.candidates == 2


@pytest.mark.parametrize("library", ["torch's own", "oneDNN", "OpenBLAS"])
def test_every_librarys_products_are_accurate(monkeypatch, library):
    if library == "oneDNN" and not torch.backends.mkldnn.is_available():
        pytest.skip("torch has no oneDNN")
    monkeypatch.setattr(kernel, "_ONEDNN", library == "oneDNN")
    monkeypatch.setattr(kernel, "_OPENBLAS", library == "OpenBLAS")
    monkeypatch.setattr(kernel, "_OPENBLAS_PANEL_COLUMNS", 64)
    head = head_of(1500, 200, mean=10, decay=10)
    left, values = exact(head)
    spectrum = spectrum_of(head, block_rows=512)
    np.testing.assert_allclose(spectrum.singular_values, values, rtol=1e-4)
    np.testing.assert_allclose(spectrum.wps, np.abs(left) @ values, rtol=1e-4)


def test_a_bf16_head_with_nearly_constant_columns_keeps_its_small_values():
    """As GPT-2's has."""
    head = head_of(6000, 128, mean=1, decay=3)
    head[:, :3] = 5 + 0.03 * head[:, :3]
    left, values = exact(head.bfloat16())
    spectrum = spectrum_of(head.bfloat16())
    np.testing.assert_allclose(spectrum.singular_values, values, rtol=1e-5)
    np.testing.assert_allclose(spectrum.wps, np.abs(left) @ values, rtol=2e-5)
