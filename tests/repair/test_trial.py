"""A repair is tried on the model, and a default step that does harm is left out."""

import math
from dataclasses import replace

import pytest
import torch
from transformers import TokenizersBackend

import lmhead_tui
from lmhead_tui.features.diagnose.result import Fix, Problem, Severity
from lmhead_tui.features.repair import run
from lmhead_tui.features.repair.measures import read_text
from lmhead_tui.features.trial.copying import copies, loosely
from lmhead_tui.features.trial.version import Version
from lmhead_tui.inference.framing import Framing
from lmhead_tui.inference.local import LocalRunner
from tests.repair.sources import (
    EMBEDDING,
    HEAD,
    TEMPLATE,
    changed_rows,
    contents,
    ids_of,
    read,
    reasons_for,
    tensors,
    write_source,
)
from tests.review.reviewed import prove
from tests.tiny import END, UNTRAINED, id_of, tiny_tokenizer
from tests.tiny_causal import tiny_causal
from tests.tiny_writers import copy_text, reciting

DEAD, WORKING = map(id_of, UNTRAINED)


def version_of(model, **options):
    framing = Framing.of(TokenizersBackend(tokenizer_object=tiny_tokenizer()))
    return Version(LocalRunner(model, framing), **options)


@pytest.fixture
def unverified(tmp_path):
    return write_source(tmp_path / "source")


def test_a_copy_counts_in_whatever_tokens_it_is_written(monkeypatch):
    copy_text(monkeypatch)
    words, zebra = [" zebra", UNTRAINED[0], "qwerty"], id_of(" zebra")
    whole, dead, _ = copies(version_of(tiny_causal()), words)
    assert (whole, dead) == ([zebra], None)
    (pieces,) = copies(version_of(tiny_causal(), banned=[zebra]), [" zebra"], fold=loosely)
    assert (tiny_tokenizer().decode(pieces), zebra in pieces) == (" zebra", False)


def test_bits_per_byte_a_moved_probability_and_a_peak_are_measured():
    model = tiny_causal(tie_word_embeddings=False).requires_grad_(False)
    model.lm_head.weight.zero_()
    version = version_of(model, watched=[9])
    uniform, rows = read_text(version, [" zebra cat"], None), version.runner.rows
    assert uniform.bits_per_byte == pytest.approx(2 * math.log2(rows) / 10)
    assert version.peak == pytest.approx(1 / rows)
    assert read_text(version, [" zebra cat"], uniform).largest_change == 0
    model.lm_head.bias = torch.nn.Parameter(50 * torch.eye(rows)[200], False)
    moved = read_text(version, [" zebra cat"], uniform).largest_change
    assert moved == pytest.approx(1 - 1 / rows)


def test_it_verifies_by_itself_and_retires_only_what_fails(lmhead, unverified, out, monkeypatch):
    copy_text(monkeypatch, misread=UNTRAINED[:1])
    waived = lmhead("repair", unverified, "--no-run", "--json").json
    assert (ids_of(waived, "retire"), waived["proof"]) == ([], None)
    assert "not verified" in reasons_for(waived, DEAD)
    assert "No glitch was verified" in " ".join(waived["notes"])

    planned = lmhead("repair", unverified, "--json").json
    assert ids_of(planned, "retire") == [DEAD]
    assert planned["proof"]["copied"] == {"before": 0, "after": 1}
    monkeypatch.delattr("lmhead_tui.features.repair.trial.Trial")
    written = lmhead("repair", unverified, "-o", out, "--json").json
    assert written["proof"] == planned["proof"] == read(out / "lmhead_repair.json")["proof"]


def test_a_model_that_cannot_do_the_test_has_nothing_retired(lmhead, unverified):
    before = contents(unverified)
    result = lmhead("repair", unverified, "--prove", "--script", "han", "--json").json
    assert ids_of(result, "retire") == []
    assert "could not be verified" in " ".join(result["notes"])
    assert result["proof"]["script_characters"]
    # No row is silent in a model that was never trained.
    assert "A silenced token still reaches" in " ".join(result["proof"]["worse"])
    assert contents(unverified) == before


@pytest.mark.parametrize(
    ("skills", "evidence"),
    [
        ({"misread": UNTRAINED[:1]}, 'uses it to write "xqzzy"'),
        ({"misread": [UNTRAINED[0], "xqzz"], "mute": UNTRAINED[1:]}, 'no longer copy "xqzzy"'),
    ],
)
def test_a_glitch_stays_if_its_word_works(lmhead, source, monkeypatch, skills, evidence):
    copy_text(monkeypatch, **skills)
    result = lmhead("repair", source, "--json").json
    assert ids_of(result, "retire") == [DEAD]
    assert evidence in reasons_for(result, WORKING)
    assert not any("copy" in sentence for sentence in result["proof"]["worse"])


def test_a_flag_by_name_is_acted_on_with_its_cost_shown_first(lmhead, source, out, monkeypatch):
    copy_text(monkeypatch, misread=[" th"])
    lmhead("flag", source, id_of(" the"))
    result = lmhead("repair", source, "--flagged", "--keep-glitches", "-o", out)
    assert -1 < result.out.find('can no longer copy "they"') < result.out.index("Wrote")
    assert [one["id"] for one in read(out / "lmhead_repair.json")["retired"]] == [id_of(" the")]
    assert "pieces: the, " in lmhead("repair", source, "--flagged", "--no-run").out


def test_flagged_words_that_are_still_written_are_counted_and_still_listed(
    lmhead, source, out, tmp_path, monkeypatch, other_machine
):
    copy_text(monkeypatch)
    lmhead("flag", source, "--filter", "gambling", "--note", "no poker here")
    listed = [token["id"] for token in lmhead("tokens", source, "--sensitive", "--json").json]
    result = lmhead("repair", source, "--flagged", "-o", out, "--json").json
    assert result["proof"]["flagged_words"] == {"flagged": 4, "tried": 4, "before": 4, "after": 4}
    repaired = lmhead_tui.open_audit(out)
    assert {token.id for token in repaired.tokens(filter="flagged sensitive")} == {*listed}
    assert "poker" not in lmhead("reviews", out).out
    for model in (source, out):
        lmhead("report", model, "-o", tmp_path / "report.html")
        assert "It still writes 4" in (tmp_path / "report.html").read_text()
        other_machine()


def chatting(folder, answer, tags=()):
    """A model whose every answer is `answer`. The template ends its turns with <|end|>."""
    tokenizer = tiny_tokenizer()
    tokenizer.add_special_tokens(["<|end|>"])
    tokenizer.add_tokens(list(tags))
    ids = tokenizer.encode(f":{answer}").ids
    return write_source(folder, tokenizer, False, reciting(ids), chat_template=TEMPLATE), tokenizer


def test_the_trial_shows_a_model_that_now_ends_its_turn(lmhead, tmp_path):
    source, _ = chatting(tmp_path / "source", "4<|end|>\n")
    assert lmhead("repair", source, "--json").json["proof"]["ends_turn"] == {
        "before": 0,
        "after": 1,
    }


def test_a_stop_id_that_cuts_the_answer_off_is_left_out(lmhead, tmp_path, out):
    source, tokenizer = chatting(tmp_path / "source", " cat<|end|>4\n")
    result = lmhead("repair", source, "-o", out, "--json").json
    assert "stops before its answer" in reasons_for(result, id_of("<|end|>", tokenizer))
    assert read(out / "generation_config.json") == read(source / "generation_config.json")


@pytest.mark.parametrize("flags", [[], ["--no-run"]])
def test_a_tag_in_use_keeps_its_rows_whatever_a_rule_says(
    lmhead, tmp_path, out, monkeypatch, flags
):
    source, tokenizer = chatting(tmp_path / "source", f"<think>4{END}", ["<think>"])
    tag, diagnosed = id_of("<think>", tokenizer), run.problems_of
    fix = Fix("", (tag,), {"ends": [], "stop": None})
    wrong = Problem("untrained-added", Severity.ERROR, "Never learned.", "", (tag,), fix)
    monkeypatch.setattr(
        run,
        "problems_of",
        lambda *given, **more: replace(diagnosed(*given, **more), problems=(wrong,)),
    )
    result = lmhead("repair", source, "-o", out, "--json", *flags).json
    assert ("only running" if flags else "<think>4") in reasons_for(result, tag)
    for name in (EMBEDDING, HEAD):
        assert tag not in changed_rows(tensors(source)[name], tensors(out)[name])


def test_a_learned_row_whose_token_is_missing_is_not_silenced(lmhead, tmp_path, out):
    def learn(_, head):
        head[-1] = 0.7 * head[id_of(" cat")] + 0.5 * head[id_of(" poker")]

    source = write_source(tmp_path / "source", edit=learn)
    result = lmhead("repair", source, "--no-run", "-o", out, "--json").json
    before, after = tensors(source)[EMBEDDING], tensors(out)[EMBEDDING]
    assert torch.equal(before[-1], after[-1])
    assert "Restore the tokenizer" in reasons_for(result, len(before) - 1)


def test_a_verified_glitch_whose_row_looks_trained_stays(lmhead, source):
    prove(source, {id_of(" zebra"): 0.001})
    lmhead("flag", source, "--filter", "verified", "--note", "glitches")
    for flags in ([], ["--flagged"]):
        result = lmhead("repair", source, "--no-run", "--json", *flags).json
        assert ids_of(result, "retire") == [DEAD, WORKING]
        assert "look trained" in reasons_for(result, id_of(" zebra"))


def test_a_glitch_that_only_just_fails_is_not_banned_in_bulk(lmhead, unverified):
    prove(unverified, {DEAD: 1e-6, WORKING: 0.008})
    lmhead("flag", unverified, "--filter", "verified", "--note", "glitches")
    run = lmhead("export", unverified, "--format", "transformers", "--no-run")
    assert (run.json["suppress_tokens"], "nearly repeats" in run.err) == ([DEAD], True)
