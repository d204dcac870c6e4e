"""A head of any magnitude gets the right result, or a refusal that names the cause."""

import pytest

from tests.tiny import tiny_head, tiny_tokenizer, write_tiny_model


@pytest.mark.parametrize("scale", [1e-40, 1e-25, 1e-20, 1e-13, 1e-6, 1e6, 1e15, 1e25])
def test_a_scaled_head(lmhead, tiny_model, tmp_path, scale):
    scaled = write_tiny_model(tmp_path / "scaled", tiny_head(tiny_tokenizer()) * scale)
    run = lmhead("analyze", scaled, "--json")
    if 1e-14 < scale < 1e16:
        usual = lmhead("analyze", tiny_model, "--json").json
        values = [value / scale for value in run.json["singular_values"]]
        assert values == pytest.approx(usual["singular_values"], rel=1e-4)
        assert run.json["likely_glitches"] == usual["likely_glitches"]
    else:
        assert run.code == 2
        assert f"too {'small' if scale < 1 else 'large'} to square" in run.err
