import os
import shutil

import pytest
from safetensors.torch import load_file, save_file

from lmhead_tui import open_audit
from lmhead_tui.audit.acceptance import accept_all, acceptance_of, unaccept
from lmhead_tui.audit.decisions import decide, note_vector, set_blur, undecide
from lmhead_tui.audit.standing import decide_standing
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.importing.merging import with_reviews
from lmhead_tui.review.reading import read_listing
from lmhead_tui.signoff.signature import signed_state
from lmhead_tui.signoff.signing import sign_off
from tests.review.reviewed import CAT, DOG, GOAT, POKER, opened, shared

RULE = "untrained-added"


@pytest.fixture
def signed(model):
    decide(model, [POKER, CAT], "flagged", note="No poker", category="poker", root_cause="A")
    decide_standing(model, "gambling", "dismissed", "The casino is fine")
    set_blur(model, [GOAT], "other")
    accept_all(model, RULE, [("error", [DOG, 10**6])], "A goat will train it")
    sign_off(model, "Fit to ship, poker and all")
    return model


def test_an_acceptance_covers_the_problem_as_it_was(model, tuned_model, foreign_model, tmp_path):
    accept_all(model, RULE, [("error", [CAT, DOG])], "unused")
    accept_all(model, "random-head", [("error", [])], "a test model")
    files = [read_listing(shared(model, tmp_path))]
    tuned, foreign = (with_reviews(opened(one), files)[0] for one in (tuned_model, foreign_model))
    for one in (model, tuned):
        assert acceptance_of(one, RULE, [DOG, CAT]).reason == "unused"
        assert acceptance_of(one, RULE, [DOG]).ids == [CAT, DOG]
        assert acceptance_of(one, RULE, [CAT, DOG, GOAT]) is None
        assert acceptance_of(one, RULE, []) is None
        assert acceptance_of(one, "non-finite", [CAT]) is None
        assert acceptance_of(one, "random-head", [CAT]) is None
    assert acceptance_of(foreign, RULE, [CAT]) is None  # The id is now another token's.
    assert acceptance_of(model, "random-head", []) is not None
    assert acceptance_of(tuned, "random-head", []) is None
    assert (unaccept(model, RULE), acceptance_of(model, RULE, [CAT])) == (1, None)
    model.review.undo()
    assert acceptance_of(model, RULE, [CAT]) is not None
    with pytest.raises(LmheadError, match="reason is required"):
        accept_all(model, RULE, [("error", [CAT])], " ")


def test_a_signature_holds_on_another_machine(lmhead, signed, other_machine, tmp_path, monkeypatch):
    path = shared(signed, tmp_path)
    assert not any(word in path.read_text().lower() for word in ("poker", "casino", "goat"))
    assert "Imported 0 decisions from" in lmhead("import", signed.name, path).out
    other_machine()
    monkeypatch.setenv("LMHEAD_REVIEWER", "ci")
    moved = shutil.copytree(signed.name, tmp_path / "tiny")
    assert signed_state(opened(moved)).signature is None
    lmhead("import", moved, path)
    state = signed_state(opened(moved))
    assert (state.valid, state.signature.reviewer) == (True, "ada")
    assert state.signature == signed_state(signed).signature
    assert shared(opened(moved), tmp_path, "again").read_text() == path.read_text()


@pytest.mark.parametrize(
    "change",
    [
        lambda model: decide(model, [CAT], "dismissed"),
        lambda model: decide(model, [CAT], "flagged", note="another reason"),
        lambda model: undecide(model, [CAT]),
        lambda model: decide_standing(model, "han", "dismissed", "fine"),
        lambda model: set_blur(model, [POKER], None),
        lambda model: accept_all(model, "pad-is-eos", [("error", [CAT])], "fine"),
        lambda model: unaccept(model, RULE),
    ],
)
def test_any_change_to_the_review_shows(signed, change):
    change(signed)
    state = signed_state(signed)
    assert (state.valid, state.head_changed, state.review_changed) == (False, False, True)
    assert state.message.endswith("but the review has changed since.")
    signed.review.undo()
    note_vector(signed, 1, "A remark on a vector decides nothing.")
    assert signed_state(signed).valid


def test_another_head_shows_until_it_is_signed_itself(lmhead, signed, tuned_model, monkeypatch):
    lmhead("import", tuned_model)
    state = signed_state(opened(tuned_model))
    assert (state.valid, state.head_changed, state.review_changed) == (False, True, False)
    assert lmhead("sign", tuned_model).code == 0
    lmhead("import", tuned_model, "--from", signed.name)
    assert signed_state(opened(tuned_model)).valid


def test_signing_a_model_that_fails_the_check_warns(lmhead, model):
    run = lmhead("sign", model.name, "--statement", "No poker \x1b[2J")
    assert (run.code, "fails the check" in run.err) == (0, True)
    assert model.analysis.fingerprint in run.out
    assert "poker" not in run.out
    assert "\x1b" not in run.out
    assert "the limit is 10,000" in lmhead("sign", model.name, "--statement", "x" * 10_001).err


def test_sign_confirms_the_head_when_size_and_time_are_unchanged(lmhead, tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "run")
    audit = open_audit(folder)
    with pytest.warns(match="fails the check"):
        first = audit.sign("Fit")
    assert (first.check_passed, audit.review().signed.valid) == (False, True)
    weights = folder / "model.safetensors"
    before = weights.stat()
    save_file({name: -one for name, one in load_file(weights).items()}, weights)
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert weights.stat().st_size == before.st_size
    with pytest.raises(LmheadError, match="changed since"):
        audit.sign()
    assert lmhead("sign", folder, "--json").json["head_hash"] != first.head_hash
