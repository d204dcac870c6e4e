"""Rows that a fine-tune adds must not change how the other tokens rank."""

import numpy as np
import pytest
import torch

from tests.detect.scoring import numbered_words, score

ROWS, WIDTH = 3000, 64
UNUSED = np.array([3, 4, 5, 6, 7, 8, 900, 1700, 2400, 2950])
RARE = np.arange(1000, 2000, 50)
"""Part of the way from unused to trained."""


def trained_head(with_unused=True):
    """As in real heads, the rows share a mean, and their spread differs with direction."""
    spread = 0.15 * torch.linspace(1, 0.4, WIDTH)
    mean = 0.08 * torch.randn(WIDTH)
    head = mean + spread * torch.randn(ROWS, WIDTH)
    if with_unused:
        unused = 0.8 * mean + 0.4 * spread * torch.randn(WIDTH)
        head[UNUSED] = unused + 0.001 * torch.randn(len(UNUSED), WIDTH)
        head[RARE] = head[RARE].lerp(unused, torch.linspace(0.3, 0.8, len(RARE))[:, None])
    return head


def noise(count):
    return torch.randn(count, WIDTH)


def mean_of_pieces(head, count):
    """Names such as <new_7> share all their pieces but one."""
    return (head[20:24].sum(0) + head[torch.randint(100, 110, (count,))]) / 5


INITIALISATIONS = {
    "zero": lambda head, count: 0 * noise(count),
    "normal 0.002": lambda head, count: 0.002 * noise(count),
    "normal 0.02": lambda head, count: 0.02 * noise(count),
    "normal 1": lambda head, count: noise(count),
    "the head's spread": lambda head, count: head.std() * noise(count),
    "uniform": lambda head, count: (torch.rand(count, WIDTH) - 0.5) / WIDTH**0.5,
    "mean": lambda head, count: head.mean(0) + 0 * noise(count),
    "mean and a little noise": lambda head, count: head.mean(0) + 1e-5 * noise(count),
    "mean and noise": lambda head, count: head.mean(0) + 0.02 * noise(count),
    "mean and covariance": lambda head, count: head.mean(0) + head.std(0) * noise(count),
    "copy": lambda head, count: head[50] + 0 * noise(count),
    "copy and noise": lambda head, count: head[50] + 0.002 * noise(count),
    "mean of pieces": mean_of_pieces,
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("initialisation", INITIALISATIONS)
def test_added_rows_leave_the_ranking_of_the_others(initialisation, seed):
    torch.manual_seed(seed)
    head = trained_head()
    count = [ROWS // 20, 8, *torch.randint(1, ROWS // 20, (2,)).tolist()][seed]
    grown = torch.cat([head, INITIALISATIONS[initialisation](head, count)])
    before = score(head)
    # The new rows are tokens, or padding.
    for tokens in (ROWS + count, ROWS):
        after = score(grown, numbered_words(tokens, len(grown)))
        assert after.caveat is None
        assert after.likely[UNUSED].all()
        assert (after.likely[:ROWS] != before.likely).sum() <= 1
        np.testing.assert_allclose(after.scores[:ROWS], before.scores, rtol=0.05, atol=0.3)


@pytest.mark.parametrize("initialisation", INITIALISATIONS)
def test_added_tokens_are_never_taken_for_unused_rows(initialisation):
    torch.manual_seed(0)
    head = trained_head(with_unused=False)
    glitches = score(torch.cat([head, INITIALISATIONS[initialisation](head, 40)]))
    assert "No unused rows were found" in glitches.caveat
    assert not glitches.likely[:ROWS].any()


def test_unused_rows_are_found_when_some_were_drawn_again_in_place():
    torch.manual_seed(0)
    head = trained_head()
    head[UNUSED[:4]] = 0.02 * noise(4)
    assert score(head).likely[UNUSED[4:]].all()


def test_unused_rows_are_found_when_the_vocabulary_has_grown_by_half():
    torch.manual_seed(0)
    assert score(torch.cat([trained_head(), 0.02 * noise(ROWS // 2)])).likely[UNUSED].all()


def test_padding_that_went_through_training_shows_the_unused_direction():
    torch.manual_seed(0)
    head, unused = trained_head(with_unused=False), 0.1 * noise(1)
    head[900] = unused + 0.01 * noise(1)
    head[-20:] = unused + 0.01 * noise(20)
    glitches = score(head, numbered_words(ROWS - 20, ROWS))
    assert glitches.caveat is None
    assert np.flatnonzero(glitches.likely).tolist() == [900]
