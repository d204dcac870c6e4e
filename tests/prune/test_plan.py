"""The plan and the pruned tokenizer, with no weights."""

from functools import cache

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, processors

from lmhead_tui.checkpoint.tokenizer.loading import from_memory
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.prune.bpe import Bpe
from lmhead_tui.features.prune.cost import passages_of
from lmhead_tui.features.prune.numbering import Numbering
from lmhead_tui.features.prune.plan import make_plan
from lmhead_tui.features.prune.prunable import protected_tokens
from lmhead_tui.features.prune.result import Stay
from tests.prune.bpe_kinds import ADDED, KINDS, WORDS, byte_fallback, byte_level, every_split
from tests.tiny import END

CHAIN = {2: {0, 1}, 3: {2, 1}, 4: {3, 0}, 5: {0, 1}}
ALPHABET = {0: "byte", 1: "byte"}

# A metaspace in the text comes back as a space, pruned or not.
_ANY = st.text(st.characters(codec="utf-8", exclude_characters="▁"), max_size=5)
TEXTS = st.lists(_ANY | st.sampled_from([*WORDS, *ADDED, END, " quizzical", "é語"])).map("".join)


def test_a_needed_token_stays_and_the_plan_goes_on_down_the_order():
    plan = make_plan(CHAIN, ALPHABET, [], [0, 2, 5, 4], 1)
    assert plan.removed == [5]
    assert plan.stayed == {0: Stay("byte", [2, 4]), 2: Stay("merge", [3])}


def test_a_needed_token_goes_once_what_needs_it_has_gone():
    plan = make_plan(CHAIN, ALPHABET, [], [2, 3, 4, 5], 3)
    assert (plan.removed, plan.stayed) == ([4, 3, 2], {})


def test_the_count_is_exact_even_where_more_could_follow():
    assert make_plan(CHAIN, ALPHABET, [], [2, 3, 4, 5], 2).removed == [4, 3]


def test_flagged_tokens_go_whatever_the_count():
    assert make_plan(CHAIN, ALPHABET, [2, 3, 4], [5], 0).removed == [4, 3, 2]
    assert make_plan(CHAIN, ALPHABET, [3], [4, 5], 1).removed == [4, 3]


@cache
def graph(kind):
    tokenizer = KINDS[kind]()
    vocabulary, _ = from_memory(tokenizer).vocabulary(tokenizer.get_vocab_size())
    bpe = Bpe(tokenizer, {})
    return tokenizer, bpe, protected_tokens(bpe, vocabulary, [])


@pytest.mark.parametrize("kind", KINDS)
@given(random=st.randoms(use_true_random=True), count=st.integers(1, 150), text=TEXTS)
def test_any_text_round_trips_and_kept_tokens_are_made_as_before(kind, random, count, text):
    old, bpe, protected = graph(kind)
    rows = old.get_vocab_size()
    plan = make_plan(bpe.parts, protected, [], random.sample(range(rows), rows), count)
    numbering = Numbering(rows, plan.removed)
    new, kept = bpe.pruned(numbering), numbering.kept()

    assert len(plan.removed) >= min(count, 50)
    assert new.decode(new.encode(text, add_special_tokens=False).ids, False) == text
    for piece in map(old.id_to_token, kept):
        before = [token.id for token in old.model.tokenize(piece)]
        if numbering.removed.isdisjoint(before):
            assert [kept[token.id] for token in new.model.tokenize(piece)] == before


def test_of_several_merges_only_the_one_that_happens_is_needed():
    vocab = {"a": 0, "b": 1, "c": 2, "bc": 3, "ab": 4, "abc": 5}
    merges = [("b", "c"), ("a", "b"), ("ab", "c"), ("a", "bc")]
    bpe = Bpe(Tokenizer(models.BPE(vocab, merges)), {})
    plan = make_plan(bpe.parts, {}, [3, 4], [], 0)
    assert (plan.removed, plan.stayed) == ([4], {3: Stay("merge", [5])})
    assert bpe.pruned(Numbering(6, [4])).encode("abcab").tokens == ["abc", "a", "b"]


def test_last_merges_go_by_rank_and_not_by_id():
    vocab = {"abb": 0, "a": 1, "b": 2, "ba": 3, "ab": 4}
    bpe = Bpe(Tokenizer(models.BPE(vocab, [("a", "b"), ("b", "a"), ("ab", "b")])), {})
    assert bpe.last_merges_first() == [0, 3, 4]


def test_marked_word_parts_are_followed():
    vocab = {"a": 0, "##b": 1, "##b</w>": 2, "##bb</w>": 3, "abb</w>": 4}
    merges = [("##b", "##b</w>"), ("a", "##bb</w>")]
    marks = {"continuing_subword_prefix": "##", "end_of_word_suffix": "</w>"}
    bpe = Bpe(Tokenizer(models.BPE(vocab, merges, **marks)), {})
    assert (sorted(bpe.characters()), bpe.parts) == ([0, 1, 2], {3: {1, 2}, 4: {0, 3}})
    assert bpe.pruned(Numbering(5, [4])).encode("abb").tokens == ["a", "##bb</w>"]


@pytest.mark.parametrize(("fallback", "reason"), [(True, None), (False, "character")])
def test_a_character_can_go_only_if_bytes_can_spell_it(fallback, reason):
    tokenizer = byte_fallback(fallback)
    vocabulary, _ = from_memory(tokenizer).vocabulary(tokenizer.get_vocab_size())
    protected = protected_tokens(Bpe(tokenizer, {}), vocabulary, [])
    assert protected.get(tokenizer.token_to_id("語")) == reason
    assert protected[tokenizer.token_to_id("▁")] == "byte"


def test_a_roberta_post_processor_is_renumbered():
    old = byte_level()
    old.post_processor = processors.RobertaProcessing(*[(t, old.token_to_id(t)) for t in ADDED])
    numbering = Numbering(old.get_vocab_size(), [old.token_to_id("Ġcats")])
    new = Bpe(old, {}).pruned(numbering)
    assert [new.id_to_token(i) for i in new.encode(" dog").ids] == ["[PAD]", "Ġdog", "<think>"]


def test_ids_that_the_library_would_not_keep_are_refused():
    vocab = {"a": 0, "b": 1, "ab": 2, "c": 6}
    tokenizer = Tokenizer(models.BPE(vocab, every_split(vocab)))
    tokenizer.add_special_tokens([END])
    hole = 5 if tokenizer.token_to_id(END) > 5 else 3
    with pytest.raises(LmheadError, match="gaps"):
        Bpe(tokenizer, {}).pruned(Numbering(8, [hole]))


@given(st.lists(st.sampled_from(["word ", "\n", "  ", "x" * 700, "漢" * 400]), max_size=30))
@example(["word "] * 900)
def test_passages_hold_all_of_a_text(pieces):
    passages = list(passages_of(pieces))
    assert passages == list(passages_of(["".join(pieces)]))
    assert "".join(passages) == "".join(pieces)
    assert all(0 < len(passage) <= 1000 for passage in passages)
