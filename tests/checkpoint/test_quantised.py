import pytest
import torch

from lmhead_tui.errors import LmheadError
from tests.checkpoint.making import EMBEDDING, HEAD, head_of, holds, matrix, noted, save, values

FP8 = matrix(4, 300, 192).to(torch.float8_e4m3fn)
BYTES, WORDS = torch.zeros(100, 16, dtype=torch.uint8), torch.zeros(4, 100, dtype=torch.int32)
SCALES = torch.ones(100, 1)


@pytest.mark.parametrize("part", ["weight_scale", "weight_scale_inv"])
@pytest.mark.parametrize(
    ("grid", "block", "stated"),
    [
        ((), (300, 192), None),
        ((1,), (300, 192), None),
        ((300,), (1, 192), None),
        ((300, 1), (1, 192), None),
        ((3, 2), (128, 128), None),
        ((3, 2), (100, 96), {"weight_block_size": [100, 96]}),
        ((5, 3), (64, 64), {"groups": {"weights": {"block_structure": [64, 64]}}}),
        ((300, 2), (1, 128), {"groups": {"weights": {"group_size": 128}}}),
        ((300, 6), (1, 32), None),
        ((19, 12), (16, 16), None),
    ],
)
def test_an_fp8_head_is_scaled(tmp_path, part, grid, block, stated):
    scales = 0.5 + torch.rand(grid, generator=torch.Generator().manual_seed(0))
    cells = scales.reshape(len(scales) if grid else 1, -1)
    expected = FP8.float() * torch.kron(cells, torch.ones(block))[:300, :192]
    tensors = {"lm_head.weight": FP8, f"lm_head.{part}": scales}
    head = head_of(save(tmp_path, tensors, quantization_config=stated))
    assert holds(head, expected)
    assert torch.equal(head.rows.read(120, 140), expected[120:140])
    assert torch.equal(head.rows.take(torch.tensor([299, 0, 128])), expected[[299, 0, 128]])
    assert noted(head, f"F8_E4M3; lm_head.{part} is applied")


def test_mxfp8_scales_are_exponents(tmp_path):
    exponents = torch.full((300, 6), 124, dtype=torch.uint8)
    head = head_of(save(tmp_path, {"lm_head.weight": FP8, "lm_head.weight_scale": exponents}))
    assert holds(head, FP8.float() / 8)


@pytest.mark.parametrize("grid", [(7,), (192,), (300, 2), (5, 3), (2, 2, 2), (0, 0)])
def test_scales_that_could_mean_several_things_are_refused(tmp_path, grid):
    with pytest.raises(LmheadError, match="does not say which part"):
        head_of(save(tmp_path, {"lm_head.weight": FP8, "lm_head.weight_scale": torch.ones(grid)}))


@pytest.mark.parametrize(
    ("extra", "config"),
    [
        ({}, {"quantization_config": {"quant_method": "fp8"}}),
        ({"model.layers.0.up.weight_scale": SCALES}, {}),
        ({"lm_head.multiplier": SCALES}, {}),
    ],
)
def test_an_fp8_head_that_has_lost_its_scale_is_refused(tmp_path, extra, config):
    with pytest.raises(LmheadError, match="weight_scale is missing"):
        head_of(save(tmp_path, {"lm_head.weight": FP8, **extra}, **config))


def test_a_plain_cast_to_fp8_is_read_with_a_note(tmp_path):
    head = head_of(save(tmp_path, {"lm_head.weight": FP8}))
    assert values(head).dtype == torch.float32
    assert holds(head, FP8.float())
    assert noted(head, "no scale")


@pytest.mark.parametrize("module", ["lm_head", "output"])
@pytest.mark.parametrize(
    ("parts", "packing"),
    [
        ({"qweight": WORDS, "qzeros": WORDS, "scales": SCALES}, "GPTQ or AWQ"),
        ({"weight_packed": WORDS, "weight_scale": SCALES}, "compressed-tensors"),
        ({"weight": BYTES.reshape(-1, 1), "weight.absmax": SCALES}, "bitsandbytes 4-bit"),
        ({"weight": HEAD.to(torch.int8), "SCB": SCALES}, "bitsandbytes 8-bit"),
        ({"weight": WORDS, "scales": SCALES, "biases": SCALES}, "MLX"),
        ({"weight": BYTES, "weight_scale": SCALES}, "NVFP4"),
        ({"weight": HEAD.to(torch.int8), "weight_scale": SCALES}, "I8 values"),
        ({"weight": FP8, "weight_scale": WORDS}, "I32 scales"),
    ],
)
def test_a_packed_head_is_refused_by_name(tmp_path, module, parts, packing):
    tensors = {f"{module}.{part}": tensor for part, tensor in parts.items()}
    with pytest.raises(LmheadError, match=rf"packed \({packing}\)"):
        head_of(save(tmp_path, {**tensors, "model.embed_tokens.weight": matrix(5, 300)}))


def test_a_packed_tied_embedding_is_refused(tmp_path):
    tensors = {"model.embed_tokens.weight": WORDS, "model.embed_tokens.scales": SCALES}
    with pytest.raises(LmheadError, match="MLX"):
        head_of(save(tmp_path, tensors))


def test_a_quantised_models_plain_head_is_read_as_it_is(tmp_path):
    tensors = {
        "lm_head.weight": HEAD.bfloat16(),
        "model.embed_tokens.weight": EMBEDDING,
        "model.layers.0.up.qweight": WORDS,
    }
    head = head_of(save(tmp_path, tensors, quantization_config={"quant_method": "awq"}))
    assert holds(head, HEAD.bfloat16())
    assert head.facts.notes == ()
