import json
from dataclasses import asdict

import pytest
import torch

import lmhead_tui
from lmhead_tui import LmheadError, audit_tensor, open_audit
from tests.review.reviewed import CAT, DOG, POKER, ids, verdicts
from tests.tiny import tiny_head, tiny_tokenizer
from tests.tiny_causal import tiny_parrot, write_tiny_causal


def as_json(result):
    return json.loads(json.dumps(result, default=asdict))


def test_every_public_name_is_there_and_no_other():
    assert all(getattr(lmhead_tui, name) for name in lmhead_tui.__all__)
    assert not hasattr(lmhead_tui, "Model")


@pytest.mark.parametrize(
    ("method", "options", "command"),
    [
        ("summary", {}, "analyze"),
        ("vectors", {"n": 3, "k": 5, "sort": "vcs"}, "vectors -n 3 -k 5 --sort vcs"),
        ("vectors", {"appendix": True}, "vectors --appendix"),
        ("tokens", {"sort": "wps", "filter": "text"}, "tokens --sort wps --filter text"),
        ("tokens", {"near": CAT, "limit": 4}, f"tokens --near {CAT} --limit 4"),
        ("tokens", {"sensitive": True, "search": "o"}, "tokens --sensitive --search o"),
        ("token", {"id": POKER}, f"token {POKER}"),
        ("scripts", {}, "scripts"),
        ("suggestions", {}, "suggestions"),
        ("queue", {}, "queue"),
    ],
)
def test_a_method_gives_what_its_command_prints(lmhead, tiny_model, method, options, command):
    name, *flags = command.split()
    printed = lmhead(name, tiny_model, *flags, "--json").json
    assert as_json(getattr(open_audit(tiny_model), method)(**options)) == printed


def test_a_review_from_first_flag_to_gate(lmhead, tiny_model, tuned_model, tmp_path):
    audit = open_audit(tiny_model)
    audit.flag([CAT, POKER], note="why", root_cause="b")
    lmhead("dismiss", tiny_model, DOG)
    assert audit.token(DOG).verdict == "dismissed"
    audit.unflag([CAT])
    assert (audit.undo(), audit.redo(), audit.redo()) == (True, True, False)
    assert verdicts(tiny_model) == {POKER: "flagged", DOG: "dismissed"}
    audit.note(1, "animals")
    assert audit.vectors(2)[1].note == "animals"

    assert not audit.check().passed
    audit.dismiss(token.id for token in audit.check().undecided)
    audit.export(tmp_path / "review.json")
    tuned = open_audit(tuned_model)
    assert tuned.check(
        review=tmp_path / "review.json", against=audit, max_drift=0.03, run=False
    ).passed
    assert tuned.import_decisions(audit).imported == len(verdicts(tiny_model))
    assert audit.compare(tuned).relative_change == pytest.approx(0.02)
    tuned.report(tmp_path / "report.html", against=audit)
    assert "Comparison" in (tmp_path / "report.html").read_text("utf-8")


def test_text_is_hidden_until_asked_for(tiny_model):
    audit = open_audit(tiny_model)
    audit.blur([CAT])
    assert [audit.token(key).text for key in (POKER, CAT)] == [None, None]
    audit.unblur([POKER])
    assert audit.token(POKER).text == " poker"
    audit.reveal = True
    assert audit.token(CAT).text == " cat"


def test_a_tensor_gives_what_its_file_gives_and_shares_its_review(tiny_model):
    tokenizer = tiny_tokenizer()
    held = audit_tensor(torch.nn.Parameter(tiny_head(tokenizer)), tokenizer)
    assert held.vectors() == open_audit(tiny_model).vectors()
    assert held.tokens(near=CAT) == open_audit(tiny_model).tokens(near=CAT)
    held.flag([CAT])
    assert verdicts(tiny_model) == {CAT: "flagged"}
    with pytest.raises(LmheadError, match="needs the whole model"):
        held.verify([CAT])


@pytest.mark.parametrize("head", ["words", torch.ones(5), torch.ones(5, 5, dtype=torch.int8)])
def test_what_is_no_head_is_refused(head):
    with pytest.raises(LmheadError, match="The head must be"):
        audit_tensor(head, tiny_tokenizer())


def test_the_methods_that_need_the_whole_model(tmp_path):
    audit = open_audit(write_tiny_causal(tmp_path / "parrot", tiny_parrot()))
    (untrained,) = ids(" zzqx")
    assert [token.glitch for token in audit.verify([CAT, untrained])] == [False, True]
    (tmp_path / "data.txt").write_text("the cat\nthe zzqx\n")
    assert untrained in [token.id for token in audit.scan(tmp_path / "data.txt").tokens]
    assert audit.logits(contexts=8, csv=tmp_path / "rows.csv").contexts == 8
    assert len((tmp_path / "rows.csv").read_text("utf-8").splitlines()) == 9
    assert audit.prompt(" the cat")[-1].top[0].id == CAT
    pruned = audit.prune(0.05, output=tmp_path / "pruned")
    assert open_audit(tmp_path / "pruned").summary().vocab_size == pruned.new_vocab_size
