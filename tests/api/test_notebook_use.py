"""The library as it is used at a prompt: tokens by text, arrays, reprs, tables and errors."""

import copy
import inspect
import pickle
import sys
from dataclasses import fields, is_dataclass
from enum import Enum
from html.parser import HTMLParser
from typing import get_args, get_origin, get_type_hints

import numpy as np
import pytest
import torch

import lmhead_tui
from lmhead_tui import Audit, LmheadError, audit_tensor, open_audit
from tests.review.reviewed import CAT, DOG, POKER, verdicts
from tests.tiny import tiny_head, tiny_tokenizer


@pytest.fixture
def audit(tiny_model):
    return open_audit(tiny_model)


def returned_types():
    """Each of the project's own types that a public function or method gives, however deep."""
    members = [getattr(lmhead_tui, name) for name in lmhead_tui.__all__]
    members += [one for name, one in inspect.getmembers(Audit) if name[0] != "_"]
    late = {"Figure": object}
    todo = [
        get_type_hints(one, localns=late)["return"] for one in members if inspect.isfunction(one)
    ]
    found = set()
    while todo:
        annotation = todo.pop()
        todo += get_args(annotation)
        kind = get_origin(annotation) or annotation
        if isinstance(kind, type) and "lmhead_tui" in kind.__module__ and kind not in found:
            found.add(kind)
            todo += get_type_hints(kind).values() if is_dataclass(kind) else ()
    return found


def test_every_type_that_is_returned_is_exported_and_shows_as_a_table():
    types = returned_types()
    assert {lmhead_tui.Token, lmhead_tui.Pole, lmhead_tui.Problem} <= types
    assert [one for one in types if getattr(lmhead_tui, one.__name__, None) is not one] == []
    plain = [one for one in types if not hasattr(one, "_repr_html_") and not issubclass(one, Enum)]
    assert plain == [Audit]


def test_a_token_is_named_by_id_text_or_result(audit, tiny_model):
    assert audit.token(" cat") == audit.token(CAT) == audit.token(np.int64(CAT))
    assert audit.tokens(near=" cat") == audit.tokens(near=CAT)
    audit.flag(CAT)
    audit.dismiss([" dog", audit.token(POKER)])
    assert verdicts(tiny_model) == {CAT: "flagged", DOG: "dismissed", POKER: "dismissed"}
    audit.unflag(np.array([CAT, DOG]))
    audit.unflag(torch.tensor(POKER))
    assert verdicts(tiny_model) == {}


def test_text_that_is_no_token_gets_its_pieces_and_the_nearest_spellings(audit):
    with pytest.raises(LmheadError, match=rf"pieces are ·cat \({CAT}\).*spellings are ·cat"):
        audit.token(" catt")


def test_a_filter_makes_a_standing_decision(audit):
    with pytest.raises(LmheadError, match="reason"):
        audit.dismiss(filter="gambling")
    audit.dismiss(filter="gambling", note="any dictionary has these")
    assert audit.token(POKER).verdict == "dismissed"
    with pytest.warns(UserWarning, match="standing decision") as caught:
        audit.unflag(POKER)
    assert caught[0].filename == __file__
    audit.unflag(filter="gambling")
    assert audit.token(POKER).verdict is None


def test_the_arrays_are_the_svd_of_the_rows(audit):
    head = tiny_head(tiny_tokenizer()).double().numpy()
    np.testing.assert_allclose(audit.rows([DOG, " cat", DOG]), head[[DOG, CAT, DOG]], rtol=1e-6)
    assert audit.rows([]).shape == (0, head.shape[1])
    np.testing.assert_allclose(audit.singular_values, np.linalg.svd(head)[1], rtol=1e-4)
    projected = head @ audit.right_vectors.T
    np.testing.assert_allclose(np.linalg.norm(projected, axis=0), audit.singular_values, rtol=1e-4)
    np.testing.assert_allclose(np.abs(projected).sum(1), audit.wps, rtol=1e-4, atol=1e-5)
    assert audit.glitch_scores[CAT] == audit.token(CAT).glitch_score


def test_changing_an_array_changes_no_result(audit):
    before = audit.summary()
    for array in (audit.singular_values, audit.right_vectors, audit.wps, audit.glitch_scores):
        array[:] = 0
    assert audit.summary() == before
    assert audit.right_vectors.any()


def results_of(audit):
    audit.flag([CAT, POKER], note="why")
    lists = [audit.vectors(0), audit.tokens(limit=0), audit.scripts(), audit.queue()]
    singles = [audit.summary(), audit.token(CAT), audit.check(), audit.diagnose(), audit.export()]
    return lists, [*singles, *(one[0] for one in lists), audit.compare(audit)]


def test_results_print_briefly_and_lists_stay_lists(audit):
    lists, singles = results_of(audit)
    assert all(isinstance(one, list) and len(repr(one)) < 3000 for one in lists)
    assert all(len(repr(one)) < 400 for one in singles)
    tokens = audit.tokens(sort="id", limit=0)
    assert repr(tokens).endswith(f"... {len(tokens) - 10:,} more]")
    assert repr(tokens[CAT : CAT + 1]).startswith(f"[Token(id={CAT}, text=' cat', kind='text'")
    assert len(audit.vectors(1)[0].positive.tokens.to_pandas()) == 20
    assert tokens[:2] == [tokens[0], tokens[1]]


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names = set()
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.names.add(tag)


def test_tables_hold_untrusted_text_as_text_and_hide_what_is_sensitive(audit):
    audit.note(0, "<script>alert(1)</script>\x1b[31m")
    lists, singles = results_of(audit)
    pages = [one._repr_html_() for one in (*lists, *singles, audit.tokens(sensitive=True))]
    tags = {name for page in pages for name in Tags(page).names}
    assert tags <= {"table", "tr", "th", "td", "br"}
    assert "&lt;script&gt;" in pages[0]
    assert not any("\x1b" in page or "poker" in page for page in pages)
    assert "·cat" in audit.token(CAT)._repr_html_()


def test_a_list_becomes_a_data_frame(audit, monkeypatch):
    frame = audit.tokens(sort="id", limit=0).to_pandas()
    assert [*frame.columns] == [field.name for field in fields(lmhead_tui.Token)]
    assert frame.text[CAT] == " cat"
    assert audit.vectors(2).to_pandas()["positive.vcs"][1] == audit.vectors(2)[1].positive.vcs
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(LmheadError, match="needs pandas"):
        audit.tokens().to_pandas()


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("flag", {"ids": 1.5}, "`ids` takes an int, a str, a Token, .* and was given a float"),
        ("flag", {"ids": [1, None]}, "was given a list of NoneType and int"),
        ("flag", {"ids": True}, "not by a bool"),
        ("flag", {}, "either `ids` or `filter`"),
        ("flag", {"ids": 1, "note": 5}, "`note` takes a str or None"),
        ("tokens", {"limit": "5"}, "`limit` takes an int"),
        ("tokens", {"sort": "colour"}, "sort by one of"),
        ("vectors", {"n": 2.5}, "`n` takes an int"),
        ("vectors", {"k": -1}, r"\bk\b"),
        ("check", {"against": "gpt2"}, "`against` takes an Audit or None, and was given a str"),
        ("scan", {"files": 3}, "`files` takes a str, a path or a list"),
    ],
)
def test_a_bad_argument_is_refused(audit, method, arguments, message):
    with pytest.raises(LmheadError, match=message):
        getattr(audit, method)(**arguments)


def test_bad_arguments_to_the_functions_are_refused_too(tiny_model):
    with pytest.raises(LmheadError, match="`model` takes a str or a path"):
        open_audit(None)
    with pytest.raises(LmheadError, match="Give --device one of"):
        audit_tensor(tiny_head(tiny_tokenizer()), tiny_tokenizer(), device="tpu")
    with pytest.raises(LmheadError, match="logits"):
        lmhead_tui.fit_logits("words")


def test_an_error_has_the_commands_text_and_says_what_its_flags_are_in_python(lmhead, tiny_model):
    with pytest.raises(LmheadError, match="keyword argument of the same name") as caught:
        open_audit(tiny_model).check(max_drift=0.1)
    printed = lmhead("check", tiny_model, "--max-drift", 0.1).err
    assert str(caught.value) in " ".join(printed.split())


def test_results_can_be_copied_and_pickled(audit):
    tokens = audit.tokens()
    for same in (pickle.loads(pickle.dumps(tokens)), copy.deepcopy(tokens)):
        assert (type(same), same) == (lmhead_tui.Results, tokens)
