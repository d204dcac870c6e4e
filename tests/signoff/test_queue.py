"""Which findings need a decision, and how the queue groups them."""

import json

from lmhead_tui.audit.decisions import decide, set_blur
from lmhead_tui.signoff.findings import required_ids, token_findings
from lmhead_tui.signoff.queue import findings_queue
from tests import tiny
from tests.review.reviewed import CAT, DOG, POKER, ids, opened, prove, verdicts

GLITCHES = ids(*tiny.UNTRAINED)


def titles(model, base=None):
    return {key: group.title for group in findings_queue(model, base).groups for key in group.ids}


def test_ordinary_words_and_tokens_verified_fine_block_nothing(tiny_model, own_cache):
    assert {*GLITCHES} <= {*required_ids(opened(tiny_model))}
    prove(tiny_model, {GLITCHES[0]: 0.9})
    model = opened(tiny_model)
    assert not {POKER, GLITCHES[0]} & {*required_ids(model)}
    assert titles(model)[POKER] == "ordinary words: gambling"
    assert titles(model)[GLITCHES[0]].startswith("tokens verified fine")


def test_a_group_holds_one_sort_of_token_and_is_named_for_it(tiny_model, own_cache):
    vocabulary = opened(tiny_model).vocabulary
    byte = int(vocabulary.is_kind("byte").argmax())
    piece, digit = ids("t", "7")
    prove(tiny_model, dict.fromkeys([byte, CAT, DOG, piece, digit], 0.0))
    named = titles(opened(tiny_model))
    assert [
        named[key].removeprefix("verified glitches: ") for key in (byte, CAT, piece, digit)
    ] == [
        "bytes",
        "words",
        "word pieces",
        "numbers and symbols",
    ]
    groups = findings_queue(opened(tiny_model)).groups
    assert len({group.title for group in groups}) == len(groups)


def test_findings_that_the_base_has_too_are_inherited(lmhead, tiny_model, tuned_model, tmp_path):
    def run(command, *flags):
        return json.loads(lmhead(command, tuned_model, "--json", *flags).out)

    against = "--against", tiny_model
    assert run("check")["undecided"]
    check = run("check", *against)
    assert (check["undecided"], check["inherited"]) == ([], len(required_ids(opened(tuned_model))))
    assert run("queue", "--required", *against) == []
    assert "inherited" in " ".join(run("explore", *against)["conclusion"]["found"])
    assert any(group["inherited"] for group in run("queue", *against))
    lmhead("report", tuned_model, *against, "-o", tmp_path / "report.html")
    assert "inherited likely glitches" in (tmp_path / "report.html").read_text("utf-8")


def test_what_is_new_in_the_fine_tune_is_not_inherited(tiny_model, tuned_model, own_cache):
    set_blur(opened(tuned_model), [DOG], "hate")
    prove(tiny_model, {GLITCHES[0]: 0.9})
    prove(tuned_model, dict.fromkeys([CAT, *GLITCHES[:2]], 0.0))
    tuned, base = opened(tuned_model), opened(tiny_model)
    assert sorted(required_ids(tuned, base)) == sorted([CAT, DOG, GLITCHES[0]])
    assert titles(tuned, base)[GLITCHES[1]].startswith("inherited verified glitches")


def test_a_base_with_other_tokens_passes_on_none_of_its_findings(model, foreign_model):
    assert not any(one.inherited for one in token_findings(model, base=opened(foreign_model)))


def test_the_filter_word_finding_decides_todays_undecided_findings(lmhead, model, tiny_model):
    decide(model, GLITCHES[:1], "flagged")
    assert lmhead("dismiss", tiny_model, "--filter", "finding", "--note", "Read").code == 0
    wanted = dict.fromkeys(required_ids(model), "dismissed") | {GLITCHES[0]: "flagged"}
    assert verdicts(tiny_model) == wanted
    assert not opened(tiny_model).review.standing


def test_a_token_added_since_the_base_is_left_to_diagnose(model, tmp_path):
    tokenizer = tiny.tiny_tokenizer()
    head = tiny.tiny_head(tokenizer)
    tokenizer.add_tokens(["<think>"])
    new = tokenizer.token_to_id("<think>")
    head[new] = head[GLITCHES[0]]
    tuned = opened(tiny.write_tiny_model(tmp_path / "thinker", head, tokenizer))
    assert new in required_ids(tuned)
    assert required_ids(tuned, model) == []
