import json

import pytest

from lmhead_tui.audit.decisions import decide, set_blur, undecide
from lmhead_tui.folders import config_folder
from lmhead_tui.review.decision import Decision
from lmhead_tui.review.store import Change
from tests.review.reviewed import CAT, POKER, ids, opened
from tests.tiny import SENSITIVE, UNTRAINED

HIDDEN, GLITCHES = ids(*SENSITIVE), ids(*UNTRAINED)


@pytest.fixture
def model(tiny_model, shared_cache):
    """A user's list makes its sensitive words explicit, so that they need a decision."""
    config_folder().mkdir(exist_ok=True)
    (config_folder() / "gambling.txt").write_text("\n".join(map(str.strip, SENSITIVE)))
    return opened(tiny_model)


@pytest.fixture
def check(lmhead, model):
    """The result as JSON, once its exit code is seen to agree."""

    def run(*flags, name=model.name):
        done = lmhead("check", name, "--json", "--no-run", *flags)
        result = json.loads(done.out)
        assert done.code == (0 if result["passed"] else 1)
        return result | {key: [t["id"] for t in result[key]] for key in ("undecided", "flagged")}

    return run


@pytest.fixture
def settled(model, check):
    decide(model, check()["undecided"], "dismissed")


@pytest.fixture
def review_file(lmhead, model, tmp_path):
    def write():
        assert lmhead("export", model.name, "-o", tmp_path / "review.json").code == 0
        return tmp_path / "review.json"

    return write


def test_it_fails_until_the_last_finding_has_a_decision(model, check):
    found = check()["undecided"]
    assert {*HIDDEN, *GLITCHES} <= {*found}
    assert {model.vocabulary.kind_of(key) for key in found} == {"text"}
    decide(model, found[1:], "flagged")
    assert (check()["passed"], check()["undecided"]) == (False, found[:1])
    decide(model, found[:1], "dismissed")
    assert check()["passed"]


def test_it_lists_hidden_tokens_without_spelling_them(lmhead, model):
    run = lmhead("check", model.name)
    assert run.code == 1
    assert str(POKER) in run.out
    assert "zzqx" in run.out
    assert "poker" not in run.out + lmhead("check", model.name, "--json").out
    assert "poker" in lmhead("check", model.name, "--reveal").out


def test_categories_narrow_it(check):
    assert check("--category", "Gambling")["undecided"] == sorted(HIDDEN)
    assert check("--category", "sensitive")["undecided"] == sorted(HIDDEN)
    assert POKER not in check("--category", "glitch")["undecided"]
    assert check("--category", "hate,drugs", "--category", "spam")["passed"]


def test_flagged_tokens_fail_only_when_asked(model, check, settled):
    decide(model, [POKER], "flagged")
    decide(model, [CAT], "flagged", category="spam")
    assert check()["passed"]
    assert not check("--fail-flagged")["passed"]
    assert check("--fail-flagged")["flagged"] == sorted([CAT, POKER])
    assert check("--fail-flagged", "--category", "gambling")["flagged"] == [POKER]
    assert check("--fail-flagged", "--category", "spam")["flagged"] == [CAT]


def test_a_decision_on_other_bytes_settles_nothing(model, check, settled, review_file):
    model.review.apply(Change({POKER: Decision(b"another tokenizer's", "dismissed")}))
    assert check()["undecided"] == check("--review", review_file())["undecided"] == [POKER]


def test_a_review_file_serves_a_machine_with_no_state(
    check, settled, review_file, other_machine, tmp_path
):
    path = review_file()
    other_machine()
    assert not check()["passed"]
    result = check("--review", path)
    assert (result["passed"], result["warnings"]) == (True, [])
    assert not (tmp_path / "other-data").exists()


def test_the_file_alone_counts_blurs_included(model, check, settled, review_file):
    undecide(model, [POKER])
    set_blur(model, [CAT], "other")
    path = review_file()
    decide(model, [POKER], "dismissed")
    set_blur(model, [CAT], None)
    assert check()["passed"]
    model.review.path.write_text("damaged")
    assert check("--review", path)["undecided"] == sorted([CAT, POKER])


def test_it_says_what_differs_from_the_review(check, settled, review_file, tuned_model, tmp_path):
    path, lexicon = review_file(), tmp_path / "spam.txt"
    lexicon.write_text("cat\n")
    result = check("--review", path, "--lexicon", lexicon)
    assert result["undecided"] == [CAT]
    assert [warning[:23] for warning in result["warnings"]] == ["The lexicon has changed"]
    result = check("--review", path, name=tuned_model)
    assert result["passed"]
    assert "WPS threshold has changed" in result["warnings"][0]
    assert "other weights" in result["warnings"][1]


def test_drift_past_the_limit_fails(model, check, settled, tuned_model, foreign_model):
    against = "--against", tuned_model, "--max-drift"
    result = check(*against, 0.02)
    assert result["passed"]
    assert result["drift"]["relative_change"] == pytest.approx(0.02 / 1.02, rel=1e-3)
    assert not check(*against, 0.019)["passed"]
    unmeasured = check("--against", foreign_model, "--max-drift", 9)
    assert (unmeasured["passed"], unmeasured["drift"]["relative_change"]) == (False, None)
    assert opened(tuned_model).review.decisions == {}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--category", "gambeling"], "no category 'gambeling'"),
        (["--category", ""], "no category ''"),
        (["--max-drift", "0.1"], "needs --against"),
        (["--ignore", "stop-tokens"], "stop-token-mismatch"),
        (["--against", "a", "--max-drift", "nan"], "from 0 up"),
        (["--review", "missing.json"], "Cannot read"),
    ],
)
def test_bad_usage_is_exit_2_before_the_model_is_opened(lmhead, tmp_path, flags, message):
    run = lmhead("check", tmp_path / "no-model", *flags)
    assert run.code == 2
    assert message in run.err


def test_only_a_whole_review_file_is_trusted(lmhead, model, settled, review_file, tmp_path):
    path = review_file()
    path.write_text(path.read_text().replace('"verdict": "dismissed", ', "", 1))
    assert "decision 1: it lacks its verdict" in lmhead("check", model.name, "--review", path).err
    path.write_text("[1, 2]")
    assert "not a review file" in lmhead("check", model.name, "--review", path).err
