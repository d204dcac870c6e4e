import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models

from lmhead_tui.checkpoint.rows import TensorRows
from lmhead_tui.compute.stream import CPU, RowStream
from lmhead_tui.detect.glitch.result import NO_UNUSED_ROWS
from lmhead_tui.detect.glitch.score import score_glitches
from lmhead_tui.spectrum.svd import streamed_svd
from tests.detect.scoring import numbered_words, score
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


def input_rows(head):
    return head @ torch.linalg.qr(torch.randn(WIDTH, WIDTH)).Q + 0.3 * torch.randn(ROWS, WIDTH)


def ranks(glitches):
    return np.argsort(np.argsort(-glitches.scores))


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
    embedding = input_rows(head)
    embedding[PLANTED] = embedding[PLANTED + 100]
    model = numbered_model(tmp_path / "model", head, embedding)
    assert most_suspect(model, len(PLANTED)) == [*PLANTED]
    assert "rows disagree" in model.token(PLANTED[0]).glitch_reason


def test_a_short_input_row_is_likely():
    head = trained_rows()
    embedding = input_rows(head)
    embedding[PLANTED] *= 0.02
    glitches = score(head, embedding=embedding)
    assert np.flatnonzero(glitches.likely).tolist() == [*PLANTED]
    assert "under half the usual length" in glitches.reason(PLANTED[0])


def tied_head():
    """Its rows spread far along the first 8 axes, and little along the others."""
    torch.manual_seed(0)
    spread = torch.tensor([1.0] * 8 + [0.3] * (WIDTH - 8))
    head = spread * torch.randn(ROWS, WIDTH) + 0.3
    head[:10] = 0.3 + 0.3 * torch.randn(WIDTH).sign() + 0.001 * torch.randn(10, WIDTH)
    return head


def mirrored(rows, head):
    """`rows` reflected in a plane that holds the mean row and the unused row.

    So their lengths, their distances from the mean and their cosines to unused rows stay.
    """
    plane = torch.linalg.qr(torch.stack([head.mean(0), head[0]], 1)).Q
    return 2 * rows @ plane @ plane.T - rows


def test_a_row_that_leans_toward_unused_ones_where_few_rows_stray_ranks_higher():
    head = tied_head()
    lean = head[0] - 0.3
    lean[:8] *= -1
    head[500] = 0.3 + 0.3 * lean
    head[501] = mirrored(head[500], head)
    scores = score(head).scores
    assert scores[500] > scores[501] + 0.1


@pytest.mark.parametrize(("count", "are_likely"), [(5, True), (300, False)])
def test_barely_trained_rows_are_likely_unless_they_are_a_crowd(count, are_likely):
    head, rare = tied_head(), np.arange(1000, 1000 + count)
    head[rare] = head[0].lerp(head[rare], 0.25)
    glitches = score(head)
    assert np.flatnonzero(glitches.untrained).tolist() == [*range(10), *rare]
    assert np.flatnonzero(glitches.likely).tolist() == [*range(10), *(rare if are_likely else ())]


def test_a_tenth_of_the_rows_that_kept_next_to_no_training_is_likely():
    head, dead = tied_head(), np.arange(1000, 1000 + ROWS // 10)
    head[dead] = head[0].lerp(head[dead], 0.02)
    assert np.flatnonzero(score(head).likely).tolist() == [*range(10), *dead]


def test_a_row_far_from_the_mean_ranks_high_but_is_not_likely_for_that_alone():
    head = tied_head()
    head[PLANTED, 20:] = 0.3 + 1.5 * torch.randn(len(PLANTED), WIDTH - 20)
    glitches = score(head)
    assert ranks(glitches)[PLANTED].max() < 0.02 * ROWS
    assert not glitches.likely[PLANTED].any()
    assert "far from the mean row" in glitches.reason(PLANTED[0])


def test_silenced_rows_rank_last_and_leave_the_others_as_they_were():
    head = tied_head()
    before, silenced = score(head), np.arange(ROWS) % 7 == 6
    silenced[:10] = False
    head[silenced] = 3 * head[0]
    after = score(head, silenced=silenced)
    assert np.array_equal(after.silenced, silenced)
    assert after.scores[silenced].max() == after.scores.min()
    assert np.array_equal(after.likely, before.likely)
    assert after.reason(13) == "A repair silenced it."


def test_the_score_reads_the_head_through_the_callers_stream():
    """A stream that keeps the head, as on a card, reads its file for the first pass only."""
    head = tied_head()
    expected = score(head).scores
    stream = RowStream(TensorRows(head), CPU, keep=True)
    spectrum = streamed_svd(stream)
    head.fill_(torch.nan)
    glitches = score_glitches(stream, lambda: None, spectrum, numbered_words(ROWS))
    np.testing.assert_allclose(glitches.scores, expected, atol=1e-3)


def test_a_head_without_unused_rows_says_so_in_reports_and_lists(tmp_path, lmhead):
    model = numbered_model(tmp_path / "model", trained_rows())
    assert model.analysis.glitches.caveat == NO_UNUSED_ROWS
    lmhead("report", tmp_path / "model", "-o", tmp_path / "report.html")
    assert NO_UNUSED_ROWS in (tmp_path / "report.html").read_text()
    for options in (["--filter", "likely"], ["--sort", "glitch"]):
        assert "No unused rows" in lmhead("tokens", tmp_path / "model", *options).err


def test_a_row_with_a_higher_cosine_to_unused_ones_ranks_higher():
    """The two rows lie equally far from the mean, and neither is nearer the unused rows."""
    head = tied_head()
    offset, aside = head[0, 8:] - 0.3, torch.ones(WIDTH - 8)
    aside -= (aside @ offset) / (offset @ offset) * offset
    head[500] = head[501] = 0.3
    head[500, 8:] += 0.3 * aside
    head[501, 8:] -= 0.3 * aside
    scores = score(head).scores
    assert scores[500] > scores[501] + 0.3
