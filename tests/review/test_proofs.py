import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from lmhead_tui.analysis.repeats import LOCAL, store_repeats
from lmhead_tui.audit.proofs import keep_proofs
from lmhead_tui.features.importing.merging import with_reviews
from lmhead_tui.features.verify.run import candidates
from lmhead_tui.review.decision import Proof
from lmhead_tui.review.reading import read_listing
from lmhead_tui.review.store import Change
from tests.review.reviewed import CAT, ids, opened, shared
from tests.tiny import UNTRAINED

LIKELY = ids(*UNTRAINED)[0]


def proven(folder, answers):
    model = opened(folder)
    store_repeats(model.origin, model.rows, LOCAL, answers)
    return opened(folder)


def proof(model):
    """The glitches, and the tokens proven fine."""
    return model.verified.nonzero()[0].tolist(), model.proven_fine.nonzero()[0].tolist()


@pytest.fixture
def asked(tiny_model, tmp_path):
    model = proven(shutil.copytree(tiny_model, tmp_path / "asked"), {CAT: 0.001, LIKELY: 0.9})
    assert model.likely[LIKELY]
    return model


@pytest.fixture
def same_head(tiny_model, tmp_path):
    """As after a fine-tune with a frozen head."""
    folder = shutil.copytree(tiny_model, tmp_path / "frozen")
    weights = folder / "model.safetensors"
    save_file(load_file(weights) | {"layers.0.weight": torch.ones(3)}, weights)
    return folder


def test_proof_reaches_a_copy_of_the_weights_and_only_glitches_reach_others(
    asked, tiny_model, tuned_model, same_head, tmp_path
):
    files = [read_listing(shared(asked, tmp_path))]
    assert proof(with_reviews(opened(tiny_model), files)[0]) == ([CAT], [LIKELY])
    for folder in (tuned_model, same_head):
        other = with_reviews(opened(folder), files)[0]
        assert proof(other) == ([CAT], [])
        assert not (other.own_repeats >= 0).any()


def test_a_shared_review_does_not_clear_a_token_in_other_weights(asked, tiny_model, same_head):
    keep_proofs(asked)
    assert asked.review.undo() is None
    assert proof(opened(same_head)) == ([CAT], [])
    cleared = proven(same_head, {CAT: 0.5})
    keep_proofs(cleared)
    assert proof(cleared) == ([], [CAT])
    assert proof(opened(tiny_model)) == ([CAT], [LIKELY])


def test_a_glitch_is_carried_over_and_its_clearing_travels(lmhead, asked, tuned_model, tmp_path):
    tuned = shutil.copytree(tuned_model, tmp_path / "tuned")
    assert "1 verified token" in lmhead("import", tuned, "--from", asked.name).out
    assert proof(opened(tuned)) == ([CAT], [])
    files = [read_listing(shared(proven(tuned, {CAT: 0.5}), tmp_path))]
    assert proof(with_reviews(opened(tuned_model), files)[0]) == ([], [CAT])


def test_a_glitch_from_the_older_test_is_kept_but_counts_only_once_verified_again(
    tiny_model, own_cache, tmp_path
):
    model = opened(tiny_model)
    old = Proof(model.vocabulary.bytes_of(CAT), 0.001, model.weights_hash)
    model.review.record(Change(proven_glitches={CAT: old}))
    model = opened(tiny_model)
    assert proof(model) == ([], [])
    assert CAT in candidates(model)
    assert len(read_listing(shared(model, tmp_path)).proven_glitches) == 1
    keep_proofs(proven(tiny_model, {CAT: 0.002}))
    assert opened(tiny_model).review.proven_glitches[CAT].in_words
