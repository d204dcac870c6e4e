"""Ids that are shifted against the rows are found with no base."""

from itertools import product

import pytest
import torch

from lmhead_tui import diagnose
from tests.tiny import byte_level_tokenizer, id_of, write_tiny_model

WORDS = [" " + "".join(letters) for letters in product("bdf", "aeiou", "gklmnp")]
TOKENIZER = byte_level_tokenizer([*WORDS, *map(str.title, WORDS)])
FIRST = id_of(WORDS[30], TOKENIZER)


def found_in(folder, edit):
    torch.manual_seed(0)
    head = torch.randn(TOKENIZER.get_vocab_size(), 96)
    for word in WORDS:
        head[id_of(word.title(), TOKENIZER)] += head[id_of(word, TOKENIZER)]
    head += 3 * torch.randn(len(head), 2) @ torch.randn(2, 96)
    edit(head)
    problems = diagnose(write_tiny_model(folder, head, TOKENIZER), run=False).problems
    assert "random-head" not in {one.rule for one in problems}
    return [one for one in problems if one.rule == "ids-moved"]


@pytest.mark.parametrize(("stop", "by"), [(None, 1), (None, -3), (FIRST + 40, 8)])
def test_shifted_rows_are_an_error_that_gives_the_shift(tmp_path, stop, by):
    def shift(head):
        head[FIRST:stop] = head[FIRST:stop].roll(by, 0)

    (problem,) = found_in(tmp_path / "model", shift)
    assert problem.is_error
    assert f"off by {abs(by)} from the rows of the head" in problem.message


@pytest.mark.parametrize(
    "edit",
    [
        lambda head: None,
        lambda head: head[FIRST : FIRST + 40].normal_(),
        lambda head: head[FIRST:].copy_(head[0] + 0.01 * torch.randn_like(head[FIRST:])),
    ],
    ids=["sound", "noise", "never trained"],
)
def test_rows_that_only_fit_badly_are_not_called_shifted(tmp_path, edit):
    assert not found_in(tmp_path / "model", edit)
