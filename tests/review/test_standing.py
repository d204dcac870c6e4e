import json
import shutil

import pytest

from lmhead_tui.audit.decisions import decide, set_blur, would_repeat
from lmhead_tui.audit.standing import decide_standing, list_standing
from lmhead_tui.features.importing.carry_over import carry_over, earlier_review
from lmhead_tui.review.decision import MOST_CHARACTERS
from tests.explorer import session_of, use
from tests.review.reviewed import CASINO, CAT, END_ID, POKER, ids, opened, shared, verdicts
from tests.tiny import END, SENSITIVE

GAMBLING = sorted(ids(*SENSITIVE))


def test_it_covers_its_filter_until_it_is_removed(lmhead, model):
    run = lmhead("dismiss", model.name, "--filter", "Gambling, latin undecided", "--note", "words")
    assert "Dismissed 4 tokens by a standing decision on 'gambling latin'" in run.err
    again = opened(model.name)
    assert (again.with_verdict("dismissed"), again.own_decisions) == (GAMBLING, {})
    given = again.decisions[POKER]
    assert (given.standing, given.note, given.bulk) == ("gambling latin", "words", True)
    assert "ada dismissed 'gambling latin' (4 tokens): words" in lmhead("reviews", model.name).out
    assert f"leaves id {POKER} dismissed" in lmhead("unflag", model.name, POKER).err
    assert "There is one on 'gambling latin'" in lmhead("unflag", model.name, "--filter", "han").err
    assert lmhead("unflag", model.name, "--filter", "latin", "--filter", "gambling").code == 0
    assert opened(model.name).decisions == {}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--filter", "gambling"], "needs a reason"),
        (["--filter", "gambling", "--note", " "], "needs a reason"),
        (["--filter", "gambeling", "--note", "x"], "no filter 'gambeling'"),
        (["--filter", " ", "--note", "x"], "needs a filter"),
        (["--filter", "undecided", "--note", "x"], "needs a filter"),
        (["--filter", "flagged", "--note", "x"], "other decisions"),
        (["--filter", "gambling", "latin", "--note", "x"], "in quotes"),
        ([], "No token was given"),
        (["5", "--note", "x" * (MOST_CHARACTERS + 1)], "the limit is 10,000"),
        (["5", "--category", "x" * (MOST_CHARACTERS + 1)], "the limit is 10,000"),
        (["5", "--text", " okapi"], "not one token"),
    ],
)
def test_a_bad_decision_changes_nothing(lmhead, model, arguments, message):
    run = lmhead("flag", model.name, *arguments)
    assert (run.code, message in run.err) == (2, True)
    assert not model.review.path.exists()


def test_tokens_can_be_named_by_their_text(lmhead, model):
    assert lmhead("flag", model.name, POKER, "--text", " cat", "--text", " casino").code == 0
    assert lmhead("unflag", model.name, "--text", " casino").code == 0
    assert verdicts(model.name) == {CAT: "flagged", POKER: "flagged"}


def test_an_own_decision_outranks_a_standing_flag_which_outranks_a_dismissal(model):
    decide(model, [POKER], "dismissed")
    decide_standing(model, "gambling", "flagged", "no betting")
    decide_standing(model, "latin", "dismissed", "later, and wider")
    assert model.with_verdict("flagged") == [key for key in GAMBLING if key != POKER]
    assert model.verdict(CAT) == model.verdict(POKER) == "dismissed"
    assert [one.covers for one in list_standing(model) if one.verdict == "flagged"] == [3]
    assert would_repeat(model, [CASINO], "flagged") == []
    model.review.undo()
    assert model.verdict(CAT) is None
    set_blur(model, [CAT], "gambling")
    assert model.verdict(CAT) == "flagged"


def test_it_reaches_a_later_checkpoint_and_its_new_tokens(
    lmhead, model, tuned_model, foreign_model, tmp_path
):
    decide_standing(model, "latin", "flagged", "all of them")
    tuned = opened(tuned_model)
    assert carry_over(tuned, earlier_review(tuned)).standing == 1
    assert tuned.with_verdict("flagged") == model.with_verdict("flagged")
    assert lmhead("import", foreign_model, shared(model, tmp_path)).code == 0
    other = opened(foreign_model)
    assert other.verdict(other.vocabulary.ids_by_bytes[b" okapi"][0]) == "flagged"


def test_nothing_is_computed_again_while_nothing_changes(model):
    decide_standing(model, "latin", "dismissed", "fine")
    before = model.decisions
    model.review.refresh()
    assert model.decisions is before
    decide(model, [POKER], "flagged")
    assert model.decisions[CAT] is before[CAT]


@pytest.mark.parametrize("format", ["json", "jsonl", "transformers", "vllm", "llama.cpp", "csv"])
def test_every_export_counts_the_flags_that_it_gives(lmhead, model, tmp_path, format):
    decide_standing(model, "gambling", "flagged", "no betting")
    decide(model, [CAT], "flagged")
    path = tmp_path / "out"
    assert "Wrote 5 tokens" in lmhead("export", model.name, "--format", format, "-o", path).err
    result = lmhead("import", model.name, path, "--json").json
    assert (result["imported"], result["unchanged"]) == (0, 5)
    if format == "json":
        rows = {row["id"]: row for row in json.loads(path.read_text())["tokens"]}
        assert (rows[POKER]["standing"], rows[CAT]["standing"]) == ("gambling", None)
        assert rows[POKER]["tier"] == model.token(POKER).tier != rows[CAT]["tier"]


def test_a_stop_token_is_only_ever_flagged_singly(lmhead, stopping_model, tmp_path):
    named = f"the stop token {END} ({END_ID})"
    (listed := tmp_path / "list.txt").write_text(f"{END_ID}\n")
    assert f"Skipped {named}" in lmhead("flag", stopping_model, END_ID, CAT).err
    assert f"Skipped {named}" in lmhead("import", stopping_model, listed).out
    assert (
        f"Skipped {named}"
        in lmhead("flag", stopping_model, "--filter", "special", "--note", "x").err
    )
    assert opened(stopping_model).with_verdict("flagged") == [CAT]
    assert would_repeat(opened(stopping_model), [CAT, END_ID], "flagged") == [CAT]
    assert f"{named[1:]} is flagged" in lmhead("flag", stopping_model, END_ID).err
    run = lmhead("export", stopping_model, "--format", "transformers")
    assert run.json["suppress_tokens"] == [CAT, END_ID]
    assert f"{named[1:]} is flagged" in run.err


@pytest.mark.parametrize(("flagged", "carried"), [([END_ID], [END_ID]), ([CAT, END_ID], [CAT])])
def test_a_bulk_flag_is_not_carried_onto_a_stop_token(
    lmhead, stopping_model, tuned_model, tmp_path, flagged, carried
):
    base = shutil.copytree(tuned_model, tmp_path / "base")  # It names no stop token.
    decide(opened(base), flagged, "flagged")
    assert lmhead("import", stopping_model, "--from", base).code == 0
    assert opened(stopping_model).with_verdict("flagged") == carried


@pytest.mark.parametrize(("keys", "hidden"), [("", 4), ("Ry", 0)])
def test_the_report_says_whether_the_words_had_been_revealed(
    lmhead, model, tmp_path, other_machine, keys, hidden
):
    async def script(user):
        await user.press(*keys, "A", *"gambling", "tab", "tab", *"read", "enter")

    use(session_of(model.name), script)
    file = shared(opened(model.name), tmp_path)
    other_machine()
    lmhead("import", model.name, file)
    lmhead("report", model.name, "-o", tmp_path / "report.html")
    cells = "".join(f'<td class="num">{count}</td>' for count in (4, 4, hidden))
    assert cells in (tmp_path / "report.html").read_text()
