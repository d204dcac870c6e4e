"""What a token's rows show of its training, where a base or a record is needed to tell."""

import json

import pytest
import torch

from lmhead_tui import diagnose
from lmhead_tui.checkpoint.repair_record import RECORD_FILE, UNTRAINED_KEY, row_hash
from tests.diagnose.conftest import WIDTH
from tests.diagnose.variations import IM_END


@pytest.fixture
def states(draft, tmp_path):
    """Gives the new tokens' states, against the draft as it was at first."""
    torch.manual_seed(3)
    base = str(draft.save(tmp_path / "base"))

    def judge():
        found = diagnose(str(draft.save(tmp_path / "model")), against=base, run=False)
        return [token.state for token in found.added]

    return judge


def test_noise_with_the_trained_rows_covariance_is_untrained(draft, states):
    mean, count = draft.embedding.mean(0), len(draft.embedding)
    draft.add_tokens([f"<new_{n}>" for n in range(8)])
    draft.add_rows(lambda rows: mean + torch.randn(8, count) @ (rows - mean) / count**0.5)
    assert set(states()) == {"random"}


def test_a_row_that_left_the_mean_for_a_token_is_trained(draft, states):
    draft.add_tokens([f"<new_{n}>" for n in range(8)])
    draft.add_rows(lambda rows: torch.lerp(rows.mean(0), rows[500:580:10], 0.1))
    assert set(states()) == {"trained"}


def test_a_row_that_only_drifted_with_the_others_is_untrained(draft, states):
    draft.embedding += 0.01 * torch.randn(draft.embedding.shape)
    draft.add_tokens(["<unseen>", "<seen>"])
    shares = torch.tensor([[0.025], [0.2]])
    draft.add_rows(lambda rows: torch.lerp(rows.mean(0).expand(2, -1), rows[[500, 600]], shares))
    assert states() == ["mean", "trained"]


def test_a_token_that_took_over_a_padding_row_is_untrained(draft, tmp_path):
    draft.add_rows(lambda rows: rows[[500]] + rows[[600]])
    base = draft.save(tmp_path / "base")
    draft.add_tokens(["<new>"])
    found = diagnose(str(draft.save(tmp_path / "model")), against=base, run=False)
    assert [token.state for token in found.added] == ["unchanged"]


def test_a_row_that_a_repair_made_is_untrained_until_it_moves(draft, tmp_path):
    end = draft.ids[IM_END]
    draft.files[RECORD_FILE] = json.dumps({UNTRAINED_KEY: {end: row_hash(draft.embedding[end])}})
    (problem,) = diagnose(str(draft.save(tmp_path / "repaired")), run=False).problems
    assert (problem.rule, problem.ids, problem.repairable) == ("untrained-marker", (end,), False)
    draft.embedding[end] += 0.01 * torch.randn(WIDTH)
    assert diagnose(str(draft.save(tmp_path / "trained")), run=False).problems == ()
