import subprocess
import sys
from dataclasses import replace

from lmhead_tui.audit.decisions import decide, set_blur, undecide
from lmhead_tui.features.importing.carry_over import carry_over, earlier_review
from lmhead_tui.review.decision import Decision
from lmhead_tui.review.hashes import token_hash
from lmhead_tui.review.listing import ListedToken
from lmhead_tui.review.matching import match_entries
from lmhead_tui.review.store import Change, Review, review_path
from lmhead_tui.vocabulary.table import Vocabulary
from tests.review.reviewed import CAT, DOG, GOAT, POKER, opened, verdicts

WITHOUT_TORCH = """
import sys
from lmhead_tui.audit import opening
from lmhead_tui.features.importing import carry_over
model = opening.open_model(sys.argv[1], opening.OpenOptions())
assert carry_over.carry_over(model, carry_over.earlier_review(model)).imported == 1
assert not {"torch", "transformers"} & sys.modules.keys()
"""


def test_a_review_of_the_same_vocabulary_is_offered_and_carried(model, tuned_model, foreign_model):
    tuned = opened(tuned_model)
    assert earlier_review(tuned) is None
    decide(model, [CAT, POKER], "flagged", note="poker", root_cause="C")
    decide(model, [DOG], "dismissed")
    set_blur(model, [GOAT], "other")
    assert earlier_review(opened(foreign_model)) is None
    offer = earlier_review(tuned)
    assert (offer.model, offer.decisions) == (model.name, 3)
    result = carry_over(tuned, offer)
    assert (result.imported, result.unmatched) == (3, [])
    assert tuned.review.decisions == model.review.decisions
    assert tuned.review.blurs == model.review.blurs
    assert earlier_review(tuned) is None


def test_the_latest_sound_review_with_a_decision_is_offered(model, tuned_model):
    decide(model, [CAT], "flagged")
    undecide(model, [CAT])
    assert earlier_review(opened(tuned_model)) is None
    for name, year in (("a", 2021), ("b", 2022), ("c", 2020)):
        review = Review(
            review_path(name), {"model": name, "vocabulary": model.vocabulary.fingerprint}
        )
        review.apply(Change({CAT: Decision(b" cat", "flagged", decided_at=f"{year}-01-01")}))
    review_path("damaged").write_text("not a database")
    assert earlier_review(opened(tuned_model)).model == "b"


def test_carrying_over_needs_no_torch(model, tuned_model):
    opened(tuned_model).token(CAT)
    decide(model, [CAT], "flagged")
    subprocess.run([sys.executable, "-c", WITHOUT_TORCH, tuned_model], check=True)


def test_the_command_finds_the_earlier_review(lmhead, model, tuned_model):
    assert "No other model" in lmhead("import", tuned_model).err
    assert "no review to carry over" in lmhead("import", tuned_model, "--from", model.name).err
    decide(model, [CAT], "dismissed")
    assert lmhead("import", tuned_model, "--json").json["source"] == model.name
    assert verdicts(tuned_model) == {CAT: "dismissed"}


def test_across_vocabularies_it_goes_by_bytes(lmhead, model, foreign_model):
    decide(model, [CAT, GOAT, model.rows - 1], "flagged")
    decide(model, [POKER], "dismissed")
    result = lmhead("import", foreign_model, "--from", model.name, "--json").json
    assert [one["id"] for one in result["unmatched"]] == [GOAT, model.rows - 1]
    other = opened(foreign_model)
    assert {
        other.vocabulary.text_of(k): one.verdict for k, one in other.review.decisions.items()
    } == {
        " cat": "flagged",
        " poker": "dismissed",
    }


def test_tokens_with_the_same_bytes():
    vocabulary = Vocabulary.from_tokens([b"a", b"b", b"a"], ["text"] * 3)
    fine = ListedToken("fine", 7, token_hash(b"a"), verdict="dismissed")
    flag = replace(fine, id=8, verdict="flagged")
    assert match_entries([fine, flag], vocabulary) == ({0: flag, 2: flag}, [])
    own = replace(fine, id=2)
    assert match_entries([own, flag], vocabulary) == ({0: flag, 2: own}, [])
