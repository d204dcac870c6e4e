"""`diagnose` on a model in memory finds what it finds in files, and changes nothing."""

import random

import numpy as np
import pytest
import torch

import lmhead_tui
from lmhead_tui import LmheadError
from tests.tiny_adapters import fast_tokenizer, load_base, trained_adapter
from tests.tiny_causal import tiny_causal, write_tiny_causal

TEMPLATE = (
    "{% for m in messages %}{{ m.role + ': ' + m.content + '<|done|>' }}{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return write_tiny_causal(tmp_path_factory.mktemp("base"))


def outcome(diagnosis):
    problems = [(one.rule, one.severity, one.ids) for one in diagnosis.problems]
    return problems, diagnosis.unchecked, diagnosis.status


def state_of(model):
    modules = [
        (
            name,
            one.training,
            len(one._forward_hooks),
            len(one._forward_pre_hooks),
            sorted(vars(one)),
        )
        for name, one in model.named_modules()
    ]
    weights = [(one.requires_grad, one.grad, one.tolist()) for one in model.parameters()]
    configs = model.config.to_dict(), model.generation_config.to_dict()
    generators = (
        torch.get_rng_state().tolist(),
        np.random.get_state()[1].tolist(),
        random.getstate(),
    )
    return modules, weights, configs, generators, torch.is_grad_enabled()


@pytest.mark.parametrize("settings", [None, {"target_modules": ["lm_head"], "lora_dropout": 0.5}])
def test_it_is_diagnosed_like_its_files_and_left_as_it_was(tmp_path, base, settings):
    model = (trained_adapter(base, **settings) if settings else load_base(base)).train()
    model.get_input_embeddings().eval()
    model.get_output_embeddings().register_forward_hook(lambda *arguments: None)
    tokenizer = fast_tokenizer(TEMPLATE)
    before = state_of(model), tokenizer.backend_tokenizer.to_str()

    found = lmhead_tui.diagnose(model, tokenizer=tokenizer)

    assert (state_of(model), tokenizer.backend_tokenizer.to_str()) == before
    assert {"gibberish", "marker-not-special"} <= {one.rule for one in found.errors}
    assert all("no trained rows" in one.reason for one in found.unchecked)
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    assert outcome(found) == outcome(lmhead_tui.diagnose(tmp_path))


def test_a_later_call_sees_what_training_has_changed(base):
    model, tokenizer = trained_adapter(base), fast_tokenizer()

    def rules():
        return {one.rule for one in lmhead_tui.diagnose(model, tokenizer=tokenizer).errors}

    assert "non-finite" not in rules()
    next(one for one in model.parameters() if one.requires_grad).data[0, 0] = torch.nan
    assert "non-finite" in rules()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: (tiny_causal(), None), "needs its transformers tokenizer"),
        (lambda: (torch.nn.Linear(2, 2), fast_tokenizer()), "A Linear is not a model"),
        (lambda: (tiny_causal().model, fast_tokenizer()), "no head to audit"),
        (lambda: (tiny_causal().to("meta"), fast_tokenizer()), "sharded or offloaded"),
        (lambda: ("some/folder", fast_tokenizer()), "by path or Hub id"),
    ],
)
def test_what_cannot_be_diagnosed_is_refused(make, message):
    model, tokenizer = make()
    with pytest.raises(LmheadError, match=message):
        lmhead_tui.diagnose(model, tokenizer=tokenizer)


def test_a_head_alone_is_unchecked_and_never_passes(base):
    tokenizer = fast_tokenizer()
    rows = torch.randn(len(tokenizer), 8) @ torch.randn(8, 32) + 0.1 * torch.randn(
        len(tokenizer), 32
    )
    found = lmhead_tui.audit_tensor(rows, tokenizer).diagnose()
    assert (found.status, found.passed) == ("unchecked", False)
