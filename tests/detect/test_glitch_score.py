import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models

from tests.review.reviewed import ids, opened
from tests.tiny import UNTRAINED, tiny_head, tiny_tokenizer, write_tiny_model

ROWS, WIDTH = 3000, 48
PLANTED = np.arange(500, 512)


def numbered_model(folder, head, embedding=None):
    """It has no bytes and no padding, so no row is known to be unused."""
    tokenizer = Tokenizer(models.WordLevel({f"q{i}": i for i in range(ROWS)}, "?"))
    write_tiny_model(folder, head, tokenizer)
    if embedding is not None:
        tensors = {"lm_head.weight": head, "embed_tokens.weight": embedding}
        save_file(tensors, folder / "model.safetensors")
    return opened(folder)


def trained_rows():
    torch.manual_seed(0)
    return torch.randn(ROWS, WIDTH) + torch.randn(WIDTH)


def most_suspect(model, count):
    return sorted(np.argsort(-model.analysis.glitches.scores)[:count])


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_untrained_words_are_the_likely_ones_at_any_scale(tmp_path, scale):
    model = opened(write_tiny_model(tmp_path / "model", tiny_head(tiny_tokenizer()) * scale))
    words = np.flatnonzero(model.likely & model.vocabulary.is_kind("text"))
    assert words.tolist() == ids(*UNTRAINED)
    assert "training never used" in model.token(words[0]).glitch_reason
    assert not (model.likely & model.vocabulary.is_kind("padding")).any()


def test_a_head_with_no_untrained_row_has_no_likely_glitch(tmp_path):
    assert not numbered_model(tmp_path / "model", trained_rows()).likely.any()


def test_unused_rows_are_found_with_no_list(tmp_path):
    head = trained_rows()
    head[PLANTED] = 0.2 * torch.randn(WIDTH) + 0.01 * torch.randn(len(PLANTED), WIDTH)
    assert np.flatnonzero(numbered_model(tmp_path / "m", head).likely).tolist() == [*PLANTED]


def test_rows_filled_in_with_the_mean_are_likely(tmp_path):
    head = trained_rows()
    head[PLANTED] = head.mean(0)
    assert np.flatnonzero(numbered_model(tmp_path / "m", head).likely).tolist() == [*PLANTED]


def test_an_input_row_that_disagrees_with_its_output_row_ranks_first(tmp_path):
    head = trained_rows()
    embedding = head @ torch.linalg.qr(torch.randn(WIDTH, WIDTH)).Q + 0.3 * torch.randn(ROWS, WIDTH)
    embedding[PLANTED] = embedding[PLANTED + 100]
    model = numbered_model(tmp_path / "model", head, embedding)
    assert most_suspect(model, len(PLANTED)) == [*PLANTED]
    assert "rows disagree" in model.token(PLANTED[0]).glitch_reason
