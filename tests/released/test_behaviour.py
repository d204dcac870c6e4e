"""What programs gave to the released API, and did with its results, beyond the signatures."""

import copy
import pickle
from dataclasses import asdict
from pathlib import Path

import torch
import yaml

from lmhead_tui import Results, audit_tensor, open_audit
from tests import tiny


def test_looser_arguments_are_still_taken(tiny_model):
    for device in (torch.device("cpu"), None):
        audit = open_audit(tiny_model, device=device)
        assert audit.summary().device == "cpu"
    poker, tokenizer = tiny.id_of(" poker"), tiny.tiny_tokenizer()
    audit.blur([poker], category=None)
    assert audit.token(poker).text == " poker"
    audit.note(0, "first")
    audit.note(0, None)
    assert not audit.vectors(1)[0].note
    assert audit.check(categories="").findings == audit.check().findings
    named = audit_tensor(tiny.tiny_head(tokenizer), tokenizer, name=Path("step-5"))
    assert named.summary().model == "step-5"


def test_results_become_plain_data_and_can_be_copied(tiny_model):
    audit = open_audit(tiny_model)
    for result in (audit.summary(), audit.check(), audit.vectors(1)[0]):
        assert yaml.safe_load(yaml.safe_dump(asdict(result))).keys() == vars(result).keys()
    tokens = audit.tokens()
    for same in (pickle.loads(pickle.dumps(tokens)), copy.copy(tokens), copy.deepcopy(tokens)):
        assert (type(same), same) == (Results, tokens)
