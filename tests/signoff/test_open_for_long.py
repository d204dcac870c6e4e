"""A model can stay open in a notebook while its files change."""

import shutil

import pytest
from safetensors.torch import load, save

from lmhead_tui import LmheadError, open_audit
from tests.analysis.test_origin import overwrite_unnoticed
from tests.signoff.chat import END, SPARE, TURN, set_stops, write_chat_model


def test_an_edited_config_is_taken_in(tmp_path):
    folder = write_chat_model(tmp_path / "chat")
    audit = open_audit(folder)
    audit.dismiss(audit.check(run=False).undecided)
    assert audit.check(run=False).passed
    set_stops(folder, [END])
    assert not audit.check(run=False).passed
    assert [problem.rule for problem in audit.diagnose().errors] == ["stop-token-mismatch"]
    set_stops(folder, [END, TURN])
    assert audit.check(run=False).passed
    assert audit.undo()


@pytest.mark.parametrize("before_opening", [True, False])
@pytest.mark.parametrize("verdict", ["check", "sign", "diagnose"])
def test_other_weights_of_the_same_size_and_time_are_refused(tmp_path, verdict, before_opening):
    weights = write_chat_model(tmp_path / "chat") / "model.safetensors"
    audit = open_audit(weights.parent)
    doubled = {name: 2 * tensor for name, tensor in load(weights.read_bytes()).items()}
    overwrite_unnoticed(weights, save(doubled))
    audit = open_audit(weights.parent) if before_opening else audit
    with pytest.raises(LmheadError, match="has changed since it was opened"):
        getattr(audit, verdict)()
    reopened = open_audit(weights.parent)
    assert reopened.singular_values[0] == pytest.approx(2 * audit.singular_values[0])


def test_the_summary_and_a_ban_list_take_in_an_edited_config(tmp_path):
    folder = write_chat_model(tmp_path / "chat")
    audit = open_audit(folder)
    audit.dismiss(audit.check(run=False).undecided)
    with pytest.warns(UserWarning, match="Skipped"):
        audit.flag(filter="special", note="unused")
    assert audit.summary().status == "unchecked"
    assert f'"{SPARE}"' in audit.export(format="vllm").text
    set_stops(folder, [END, TURN, SPARE])
    assert f'"{SPARE}"' not in audit.export(format="vllm").text
    set_stops(folder, [END])
    assert audit.summary().status == "broken"


def test_an_audit_outlives_its_temporary_folder(tmp_path):
    folder = write_chat_model(tmp_path / "chat", stops=[END])
    audit = open_audit(folder)
    folder.rename(tmp_path / "away")
    audit.flag([300, 301])
    assert audit.export().count == 2
    assert len(audit.tokens(limit=3)) == len(audit.vectors(3)) == 3
    assert audit.summary().vocab_size == len(audit.wps)
    assert "chat-unreadable" in [one.rule for one in audit.check(run=False).problems if one.blocks]
    (tmp_path / "away").rename(folder)
    assert "stop-token-mismatch" in [one.rule for one in open_audit(folder).diagnose().errors]


def test_the_summary_outlives_the_next_save_and_clears_nothing(tmp_path, tuned_model):
    folder = write_chat_model(tmp_path / "chat")
    audit = open_audit(folder)
    shutil.copytree(tuned_model, folder, dirs_exist_ok=True)
    summary = audit.summary()
    assert summary.singular_values == audit.singular_values.tolist()
    assert [(one.rule, one.blocks) for one in summary.problems] == [("files-changed", True)]


def test_an_edited_template_beside_a_tokenizer_given_apart_is_taken_in(tmp_path, lmhead):
    folder, apart = (write_chat_model(tmp_path / name) for name in ("chat", "apart"))
    audit = open_audit(folder, tokenizer=apart)
    audit.dismiss(audit.check(run=False).undecided)
    assert audit.check(run=False).passed
    template = apart / "chat_template.jinja"
    template.write_text(template.read_text().replace("<|im_end|>", "<|spare|>"))
    assert lmhead("check", folder, "--no-run", "--tokenizer", apart).code == 1
    assert not audit.check(run=False).passed
