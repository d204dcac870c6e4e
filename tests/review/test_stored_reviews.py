import shutil

from lmhead_tui.audit.decisions import decide
from lmhead_tui.review.store import review_path
from tests.review.reviewed import CAT, DOG, opened, verdicts
from tests.tiny import tiny_head, tiny_tokenizer, write_tiny_model


def test_a_folder_with_new_weights_gets_its_own_review_first(lmhead, model, tuned_model, tmp_path):
    run = shutil.copytree(tuned_model, tmp_path / "run")
    decide(opened(run), [CAT], "flagged")
    decide(model, [DOG, 5], "flagged")  # Later, and larger.
    write_tiny_model(run, tiny_head(tiny_tokenizer()) * 1.04)
    assert lmhead("import", run, "--json").json["source"] == str(run)
    assert verdicts(run) == {CAT: "flagged"}


def test_every_stored_review_is_listed_and_can_be_imported(lmhead, model, foreign_model):
    assert "No review is stored" in lmhead("reviews").err
    decide(model, [CAT], "flagged")
    review_path("v1-ffff0000").write_text("")
    sound, damaged = lmhead("reviews", "--json").json
    assert (sound["model"], sound["decisions"], sound["error"]) == (model.name, 1, None)
    listed = lmhead("reviews")
    assert sound["id"] in listed.out
    assert "is damaged (it is empty)" in listed.err
    assert "is damaged" in lmhead("import", foreign_model, "--stored", damaged["id"]).err
    assert "No stored review" in lmhead("import", foreign_model, "--stored", "").err
    assert lmhead("import", foreign_model, "--stored", sound["id"][:6]).code == 0
    other = opened(foreign_model)
    assert [*map(other.vocabulary.text_of, other.decisions)] == [" cat"]
