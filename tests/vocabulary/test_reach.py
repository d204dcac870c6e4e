import random

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers

from lmhead_tui.vocabulary.spelling import Spelling, byte_level_piece
from lmhead_tui.vocabulary.unreachable import find_unreachable
from lmhead_tui.vocabulary.unreachable_prefilter import not_cleared


def unreachable(model, splitter=None, normalizer=None):
    encoder = Tokenizer(model)
    encoder.pre_tokenizer, encoder.normalizer = splitter, normalizer
    spelling = Spelling.of(encoder)
    texts = {i: spelling.bytes_of(piece).decode() for piece, i in encoder.get_vocab().items()}
    return {encoder.id_to_token(i) for i in find_unreachable(encoder, spelling, texts)}


def numbered(*pieces):
    return {piece: i for i, piece in enumerate(pieces)}


def test_an_earlier_merge_hides_a_token():
    vocab = numbered("a", "b", "c", "ab", "bc", "abc")
    merges = [("b", "c"), ("a", "b"), ("ab", "c")]
    assert unreachable(models.BPE(vocab, merges)) == {"abc"}
    assert unreachable(models.BPE(vocab, merges, ignore_merges=True)) == set()


def test_a_space_added_to_each_text_does_not_hide_the_pieces_inside_words():
    scores = [("<unk>", 0.0), ("▁", -1.0), ("a", -1.0), ("▁a", -1.0), ("aa", -9.0), ("Ａ", -1.0)]
    model = models.Unigram(scores, 0, False)
    assert unreachable(model, pre_tokenizers.Metaspace(), normalizers.NFKC()) == {"aa", "Ａ"}


def test_a_wordpiece_continuation_is_judged_inside_a_word():
    model = models.WordPiece(numbered("[UNK]", "cat", "##s", "Cat", "##S", "##!", "!"))
    missed = unreachable(model, pre_tokenizers.BertPreTokenizer(), normalizers.Lowercase())
    assert missed - {"[UNK]"} == {"Cat", "##S", "##!"}


def test_a_model_with_no_unknown_token_does_not_stop_the_search():
    model = models.WordLevel(numbered("cat", "two words"), unk_token="[ABSENT]")
    assert unreachable(model, pre_tokenizers.Whitespace()) == {"two words"}


def random_bpe(seed):
    """Merges drawn with no regard for words, so that every way of being unreachable occurs."""
    chance = random.Random(seed)
    texts, merges = [*"abs'12 \n<!é\u0301\U0010ffff"], []
    for char in texts:
        piece = byte_level_piece(char)
        merges += [(piece[:cut], piece[cut]) for cut in range(1, len(piece))]
    for _ in range(400):
        pair = chance.choice(texts[: chance.choice([13, 40, 400])]), chance.choice(texts[:40])
        texts.append("".join(pair))
        merges.append(tuple(map(byte_level_piece, pair)))
    pieces = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    return models.BPE(numbered(*dict.fromkeys(pieces)), merges), texts


def byte_level(*splitters):
    last = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=len(splitters) < 2)
    return pre_tokenizers.Sequence([*splitters, last])


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "normalizer",
    [None, normalizers.NFD(), normalizers.Strip(), normalizers.Prepend("a"), normalizers.Nmt()],
)
@pytest.mark.parametrize(
    "splitter",
    [
        byte_level(),
        byte_level(pre_tokenizers.Digits(individual_digits=True)),
        byte_level(pre_tokenizers.Digits(), pre_tokenizers.Split(Regex(r" ?\p{L}+"), "isolated")),
        byte_level(pre_tokenizers.Split(Regex("a"), "removed")),
        byte_level(pre_tokenizers.Punctuation()),
        byte_level(pre_tokenizers.Split("ab", "merged_with_previous")),
        byte_level(pre_tokenizers.Split("a", "removed", invert=True)),
        pre_tokenizers.ByteLevel(add_prefix_space=True),
        pre_tokenizers.Metaspace("Ġ", "never"),
        pre_tokenizers.Metaspace("Ġ", "first", split=False),
        None,
    ],
)
def test_the_screen_clears_only_what_encodes_to_itself(seed, normalizer, splitter):
    model, texts = random_bpe(seed)
    encoder = Tokenizer(model)
    encoder.normalizer, encoder.pre_tokenizer = normalizer, splitter
    encoder.add_tokens(["<!", "bé", AddedToken("sa", normalized=False)])
    texts = {model.token_to_id(byte_level_piece(text)): text for text in texts}
    missed = {i for i, text in texts.items() if encoder.encode(text).ids != [i]}
    assert missed
    assert missed <= not_cleared(encoder, texts).keys()


def test_the_screen_clears_all_that_is_plainly_reachable():
    model, texts = random_bpe(0)
    encoder = Tokenizer(model)
    encoder.pre_tokenizer = byte_level()
    texts = {model.token_to_id(byte_level_piece(t)): t for t in texts if "\U0010ffff" not in t}
    missed = {i for i, text in texts.items() if encoder.encode(text).ids != [i]}
    assert not_cleared(encoder, texts).keys() == missed < texts.keys()


def test_the_screen_clears_sentencepieces_too():
    pieces = ["<unk>", "▁", "a", "▁a", "a▁a"]
    encoder = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], 0, False))
    encoder.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never")
    assert not_cleared(encoder, {1: " ", 2: "a", 3: " a", 4: "a a"}) == {4: "a a"}
