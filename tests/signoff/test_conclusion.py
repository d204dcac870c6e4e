"""The gate, the summary, the queue and the report tell one story."""

import json
import re

import pytest
from safetensors.torch import load_file, save_file

from lmhead_tui import audit_tensor
from lmhead_tui.signoff import findings
from lmhead_tui.signoff.finding import TokenKind
from tests.review.reviewed import CAT, DOG, GOAT, POKER, ids, opened, prove
from tests.signoff.chat import (
    END,
    SPARE,
    TEMPLATE,
    TURN,
    chat_tokenizer,
    set_stops,
    write_chat_model,
)
from tests.tiny import UNTRAINED, WIDTH, tiny_head, tiny_tokenizer
from tests.tiny_causal import tiny_causal, write_tiny_causal

MISMATCH = "stop-token-mismatch"


@pytest.fixture
def chat(tmp_path, monkeypatch):
    monkeypatch.setenv("LMHEAD_CACHE_DIR", str(tmp_path / "own-cache"))
    return write_chat_model(tmp_path / "chat")


@pytest.fixture
def check(lmhead):
    def run(model, *flags):
        done = lmhead("check", model, "--json", "--no-run", *flags)
        result = json.loads(done.out)
        assert done.code == (0 if result["passed"] else 1)
        return result

    return run


@pytest.fixture
def report(lmhead, tmp_path):
    def write(model):
        run = lmhead("report", model, "--no-run", "-o", tmp_path / "report.html")
        assert run.code == 0, run.err
        page = (tmp_path / "report.html").read_text("utf-8").partition("<main>")[2]
        return " ".join(re.sub("<[^>]*>", "", page).split())

    return write


def queued(lmhead, model, *flags):
    groups = lmhead("queue", model, "--json", *flags).json
    return {token["id"]: group["kind"] for group in groups for token in group["tokens"]}


def settle(lmhead, model):
    lmhead("dismiss", model, *queued(lmhead, model, "--required"))


def test_the_required_groups_are_what_the_gate_asks_for(lmhead, chat, check):
    required = queued(lmhead, chat, "--required")
    assert sorted(required) == [token["id"] for token in check(chat)["undecided"]]
    settle(lmhead, chat)
    assert check(chat)["passed"]
    assert set(queued(lmhead, chat).values()) == {"ordinary", None}


def test_a_team_splits_the_queue_and_merges_the_parts(lmhead, chat, check, tmp_path, monkeypatch):
    prove(chat, {CAT: 0.0, CAT + 1: 0.0})
    whole, files, parts = queued(lmhead, chat, "--required"), [], []
    for part, reviewer in (("1/2", "ada"), ("2/2", "bo")):
        monkeypatch.setenv("LMHEAD_REVIEWER", reviewer)
        monkeypatch.setenv("LMHEAD_DATA_DIR", str(tmp_path / reviewer))
        parts += queued(lmhead, chat, "--required", "--part", part)
        lmhead("dismiss", chat, *queued(lmhead, chat, "--required", "--part", part))
        lmhead("export", chat, "-o", path := tmp_path / f"{reviewer}.review.json")
        files += ["--review", path]
    assert sorted(parts) == sorted(whole)
    assert (check(chat, *files[:2])["passed"], check(chat, *files)["passed"]) == (False, True)
    assert "Write 2/3" in lmhead("queue", chat, "--part", "3/2").err


def test_an_error_fails_the_gate_until_it_is_mended_accepted_or_ignored(lmhead, chat, check):
    settle(lmhead, chat)
    set_stops(chat, [END])
    result = check(chat)
    assert not result["passed"]
    assert (result["problems"][0]["rule"], result["problems"][0]["ids"]) == (MISMATCH, [TURN])
    assert not check(chat, "--category", "spam")["passed"]
    assert check(chat, "--ignore", MISMATCH)["passed"]
    lmhead("accept", chat, MISMATCH, "--reason", "The server adds it")
    assert check(chat)["passed"]
    assert check(chat)["problems"][0]["accepted"] == "The server adds it"


def test_an_error_leads_the_summary_and_the_report(lmhead, chat, report):
    set_stops(chat, [END])
    printed = lmhead("analyze", chat).out
    assert printed.index("Broken: turns end") < printed.index(MISMATCH) < printed.index("Head")
    page = report(chat)
    assert page.startswith("Conclusion Broken: turns end with")
    assert page.index(MISMATCH) < page.index("Hash")


def test_a_head_with_nan_fails_the_gate_with_its_diagnosis(chat, check):
    weights = load_file(chat / "model.safetensors")
    weights["lm_head.weight"][CAT] = float("nan")
    save_file(weights, chat / "model.safetensors")
    result = check(chat, "--ignore", "non-finite")
    assert not result["passed"]
    assert (result["problems"][0]["rule"], result["problems"][0]["ids"]) == ("non-finite", [CAT])


def test_proof_outranks_the_score_and_travels(
    lmhead, chat, check, other_machine, tmp_path, monkeypatch
):
    settle(lmhead, chat)
    fine = ids(UNTRAINED[0])[0]
    lmhead("unflag", chat, fine)
    prove(chat, {SPARE: 0.0, DOG: 0.001, TURN: 0.0, fine: 0.9})
    assert queued(lmhead, chat, "--required") == {SPARE: "verified", DOG: "verified"}
    assert queued(lmhead, chat)[fine] == "fine"
    assert TURN not in queued(lmhead, chat)
    lmhead("export", chat, "-o", tmp_path / "review.json")
    other_machine()
    monkeypatch.setenv("LMHEAD_CACHE_DIR", str(tmp_path / "other-cache"))
    result = check(chat, "--review", tmp_path / "review.json")
    assert {token["id"] for token in result["undecided"]} == {SPARE, DOG}


def test_two_reviews_merge_and_a_disagreement_blocks(lmhead, chat, check, tmp_path, monkeypatch):
    first, *rest = queued(lmhead, chat, "--required")

    def review(name, *decisions):
        monkeypatch.setenv("LMHEAD_REVIEWER", name)
        monkeypatch.setenv("LMHEAD_DATA_DIR", str(tmp_path / name))
        for verb, *tokens in decisions:
            lmhead(verb, chat, *tokens)
        lmhead("export", chat, "-o", tmp_path / f"{name}.review.json")
        return "--review", tmp_path / f"{name}.review.json"

    ada, bo = review("ada", ("flag", first)), review("bo", ("dismiss", *rest))
    assert not check(chat, *bo)["passed"]
    assert check(chat, *ada, *bo)["passed"]
    result = check(chat, *ada, *bo, *review("cy", ("dismiss", first)))
    assert (result["passed"], [one["id"] for one in result["conflicts"]]) == (False, [first])


def test_a_signature_holds_until_the_review_changes(lmhead, chat, check, report):
    settle(lmhead, chat)
    assert not check(chat, "--signed")["passed"]
    lmhead("sign", chat, "--statement", "Fit for the beta")
    assert check(chat, "--signed")["passed"]
    assert "Fit for the beta" in report(chat)
    lmhead("flag", chat, CAT)
    assert check(chat)["passed"]
    result = check(chat, "--signed")
    assert not result["passed"]
    assert result["signed"]["message"] in report(chat)


def test_counts_agree_between_the_gate_the_report_and_the_ban_list(lmhead, chat, check, report):
    lmhead("blur", chat, CAT, DOG, GOAT, POKER, "--category", "other")
    lmhead("dismiss", chat, "--filter", "explicit", "--note", "Any vocabulary needs these")
    lmhead("flag", chat, POKER, *ids(*UNTRAINED))
    lmhead("flag", chat, TURN)
    counts, page = check(chat)["findings"], report(chat)
    banned = lmhead("export", chat, "--format", "transformers").json["suppress_tokens"]
    assert (counts["flagged"], counts["dismissed"], len(banned)) == (3, 3, 4)
    assert (
        f"{counts['found']} findings {counts['undecided']} undecided 3 flagged 3 dismissed" in page
    )
    assert "a ban list holds 4 tokens" in page
    assert "by a standing decision (3) and in bulk (3)" in page
    assert "Any vocabulary needs these" in page
    assert "im_end" in " ".join(check(chat)["warnings"])


def test_no_step_is_offered_that_the_model_cannot_do(lmhead, model, tmp_path):
    def steps(name):
        conclusion = lmhead("analyze", name, "--json").json["conclusion"]
        return [step["command"] for step in conclusion["next_steps"]]

    assert steps(model.name) == ["diagnose", "queue"]
    whole = write_tiny_causal(tmp_path / "whole", tiny_causal(hidden_size=WIDTH))
    weights = load_file(whole / "model.safetensors")
    weights["lm_head.weight"] = tiny_head(tiny_tokenizer())
    weights["model.embed_tokens.weight"] = tiny_head(tiny_tokenizer())
    save_file(weights, whole / "model.safetensors")
    assert steps(whole) == ["diagnose", "verify", "queue"]


def test_a_row_of_the_table_reaches_every_front(lmhead, chat, check, report, monkeypatch):
    pets = TokenKind("pet", "pet", "pets", "They bite.", lambda model: {"other": [CAT]})
    monkeypatch.setattr(findings, "KINDS", (pets,))
    result = check(chat)
    assert [token["id"] for token in result["undecided"]] == [CAT]
    assert queued(lmhead, chat, "--required") == {CAT: "pet"}
    listed = lmhead("tokens", chat, "--filter", "pet", "--sort", "id", "--json").json
    assert [token["id"] for token in listed] == [CAT]
    for shown in (lmhead("analyze", chat).out, report(chat)):
        assert "1 pet" in shown


def test_a_tokenizer_is_audited_alone(lmhead, tmp_path, check, report):
    alone = tmp_path / "tokenizer.json"
    tiny_tokenizer().save(str(alone))
    summary = lmhead("analyze", alone, "--json").json
    assert (summary["sensitive"], summary["wps"]) == ({"gambling": 4}, None)
    assert "looks clean" in lmhead("analyze", alone).out
    lmhead("blur", alone, CAT, "--category", "other")
    assert not check(alone)["passed"]
    settle(lmhead, alone)
    assert check(alone)["passed"]
    assert "Only the tokenizer was checked" in check(alone)["warnings"][-1]
    assert "Ready, but only a tokenizer was given" in report(alone)
    assert "needs a model's weights" in lmhead("check", alone, "--category", "glitch").err
    lmhead("export", write_chat_model(tmp_path / "chat"), "-o", tmp_path / "review.json")
    assert "has changed" not in lmhead("check", alone, "--review", tmp_path / "review.json").err
    for command in (["tokens"], ["scripts"], ["queue"], ["export"], ["sign"]):
        assert lmhead(*command, alone).code == 0
    for command in (["vectors"], ["topics"], ["verify"], ["tokens", "--sort", "wps"], ["logits"]):
        run = lmhead(*command, alone)
        assert (run.code, "weights" in run.err) == (2, True), command


def test_an_accepted_warning_does_not_cover_a_later_error(lmhead, chat, check, tmp_path):
    settle(lmhead, chat)
    template, review = chat / "chat_template.jinja", tmp_path / "review.json"
    template.write_text("{{ raise_exception('Give a document') }}")
    assert lmhead("accept", chat, "chat-unreadable", "--reason", "a reranker").code == 0
    assert [one["accepted"] for one in check(chat)["problems"] if "chat" in one["rule"]] == [
        "a reranker"
    ]
    lmhead("export", chat, "-o", review)
    template.write_text("{% for")
    assert not check(chat)["passed"]
    assert not check(chat, "--review", review)["passed"]
    assert lmhead("diagnose", chat).code == 1
    lmhead("accept", chat, "chat-unreadable", "--reason", "served with another template")
    assert not any(one["accepted"] is None for one in check(chat)["problems"])
    assert check(chat)["status"] == "unchecked"  # The stop ids have still not been checked.


def test_rules_that_could_not_run_are_not_reported_as_clean():
    audit = audit_tensor(tiny_head(tiny_tokenizer()), tiny_tokenizer())
    assert "some were not made" in audit.summary().conclusion.found[0]
    found = audit.diagnose(run=False)
    assert (found.status, found.passed) == ("unchecked", False)


def test_a_mark_as_sensitive_counts_in_either_order_of_the_files(lmhead, chat, check, tmp_path):
    settle(lmhead, chat)
    files = [tmp_path / f"{command}.review.json" for command in ("unblur", "blur")]
    for command, file in zip(("unblur", "blur"), files, strict=True):
        lmhead(command, chat, CAT)
        lmhead("export", chat, "-o", file)
    for first, second in (files, files[::-1]):
        result = check(chat, "--review", first, "--review", second)
        assert [token["id"] for token in result["undecided"]] == [CAT]


def test_a_head_in_memory_keeps_its_stop_token_and_markers_out_of_a_bulk_flag():
    from transformers import PreTrainedTokenizerFast

    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=chat_tokenizer(), eos_token="<|endoftext|>"
    )
    tokenizer.chat_template = TEMPLATE
    audit = audit_tensor(tiny_head(chat_tokenizer()), tokenizer)
    with pytest.warns(UserWarning, match="Skipped the stop token"):
        audit.flag([END, TURN, SPARE])
    assert json.loads(audit.export(format="vllm").text)["logit_bias"] == {str(SPARE): -100}


def test_a_standing_dismissal_does_not_cover_a_proven_glitch(lmhead, chat, check):
    poker = opened(chat).vocabulary.ids_by_bytes[b" poker"][0]
    lmhead("dismiss", chat, "--filter", "gambling", "--note", "any dictionary has these")
    settle(lmhead, chat)
    assert check(chat)["passed"]
    prove(chat, {poker: 1e-5})
    assert [token["id"] for token in check(chat)["undecided"]] == [poker]
    lmhead("dismiss", chat, "--filter", "verified", "--note", "the server filters them")
    assert check(chat)["passed"]
