"""A model can stay open in a notebook while its files change."""

import pytest
from safetensors.torch import load, save

from lmhead_tui import LmheadError, open_audit
from tests.analysis.test_origin import overwrite_unnoticed
from tests.signoff.chat import END, TURN, set_stops, write_chat_model


def test_an_edited_config_is_taken_in(tmp_path):
    folder = write_chat_model(tmp_path / "chat")
    audit = open_audit(folder)
    audit.dismiss(audit.check().undecided)
    assert audit.check().passed
    set_stops(folder, [END])
    assert not audit.check().passed
    assert [problem.rule for problem in audit.diagnose().errors] == ["stop-token-mismatch"]
    set_stops(folder, [END, TURN])
    assert audit.check().passed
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
