"""Retiring tokens from each kind of tokenizer."""

import json
import random
from functools import cache

import pytest
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from lmhead_tui.features.repair.result import Stay
from lmhead_tui.features.repair.subject import ordinary_paragraphs
from lmhead_tui.features.repair.tokenizer.retire import retire
from tests.prune.bpe_kinds import every_split
from tests.tiny import byte_level_tokenizer

SIZE = 900


def settings_of(tokenizer):
    return json.loads(tokenizer.to_str())


def encoder(settings):
    return Tokenizer.from_str(json.dumps(settings))


def byte_level():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=SIZE, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(ordinary_paragraphs(), trainer)
    return settings_of(tokenizer)


def whole_words():
    """As Llama 3's: every split of a token is a merge, and a word is looked up whole first."""
    settings = byte_level()
    settings["model"] |= {"merges": every_split(settings["model"]["vocab"]), "ignore_merges": True}
    return settings_of(encoder(settings))


def sentencepiece_bpe():
    """As Llama 2's, in which a whole text is one word."""
    trained = Tokenizer(models.BPE())
    trained.pre_tokenizer = pre_tokenizers.Metaspace()
    trainer = trainers.BpeTrainer(vocab_size=SIZE, show_progress=False)
    trained.train_from_iterator(ordinary_paragraphs(), trainer)
    learned = sorted(trained.get_vocab(), key=trained.token_to_id)
    pieces = ["<unk>", *(f"<0x{byte:02X}>" for byte in range(256)), *learned]
    vocab = {piece: token_id for token_id, piece in enumerate(pieces)}
    model = models.BPE(vocab, every_split(vocab), unk_token="<unk>", byte_fallback=True)
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence(steps)
    return settings_of(tokenizer)


def unigram():
    """Its scores are drawn, since the trainer's vary from run to run."""
    pieces = [one for one in sentencepiece_bpe()["model"]["vocab"] if not one.startswith("<0x")]
    draw = random.Random(0)
    tokenizer = Tokenizer(models.Unigram([(one, -5 - 5 * draw.random()) for one in pieces], 0))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never")
    tokenizer.decoder = decoders.Metaspace(prepend_scheme="never")
    return settings_of(tokenizer)


KINDS = {one.__name__: cache(one) for one in (byte_level, whole_words, sentencepiece_bpe, unigram)}


def texts_of(tokenizer, draw):
    """Real phrases, and runs of tokens that put every piece beside unusual neighbours."""
    words = " ".join(ordinary_paragraphs()).split(" ")
    phrases = [" ".join(words[at : at + 3]) for at in range(0, len(words), 3)]
    vocab = tokenizer.get_vocab()
    pieces = sorted(i for piece, i in vocab.items() if len(piece) > 1 and piece[0] != "<")
    runs = [draw.choices(pieces, k=draw.randint(1, 3)) for _ in range(1500)]
    return [*phrases, *tokenizer.decode_batch(runs)]


@pytest.mark.parametrize("merges_only", [False, True])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_retired_tokens_vanish_and_other_text_keeps_its_ids(kind, seed, merges_only):
    settings, draw = KINDS[kind](), random.Random(seed)
    old = encoder(settings)
    wanted = draw.sample(range(old.get_vocab_size() - 500, old.get_vocab_size()), 25)
    result = retire(settings, wanted, wanted, merges_only)
    new, retired = encoder(result.settings), set(result.retired)

    assert retired | result.stayed.keys() == set(wanted)
    assert set(result.stayed.values()) <= {Stay.CHARACTER, *[Stay.MERGED_FROM] * merges_only}
    assert len(retired) > 10
    assert new.get_vocab_size() == old.get_vocab_size()
    kept = {piece: i for piece, i in old.get_vocab().items() if i not in retired}
    assert kept.items() <= new.get_vocab().items()

    texts, respelled, changed = texts_of(old, draw), 0, []
    for text, before, after in zip(
        texts, old.encode_batch(texts), new.encode_batch(texts), strict=True
    ):
        assert retired.isdisjoint(after.ids)
        assert new.decode(after.ids) == old.decode(before.ids)
        if not retired.isdisjoint(before.ids):
            respelled += 1
        elif after.ids != before.ids:
            changed.append(text)
    assert respelled > 50
    assert changed == []


def test_an_inner_piece_goes_and_the_word_that_was_merged_from_it_stays():
    old = byte_level_tokenizer(["vironment", " en", " environment", "environments"])
    piece, word = old.token_to_id("vironment"), old.token_to_id("Ġenvironment")
    new = encoder(retire(settings_of(old), [piece], [piece], merges_only=False).settings)
    assert len(new.encode("vironment").ids) > 1
    for text in (" environment", " environmental", " the environments!"):
        assert new.encode(text).ids == old.encode(text).ids
        assert word in new.encode(text).ids


def test_a_byte_stays_and_a_character_goes_only_if_healthy_bytes_spell_it():
    settings = KINDS["sentencepiece_bpe"]()
    vocab = settings["model"]["vocab"] | {"語": len(settings["model"]["vocab"])}
    settings = settings | {"model": settings["model"] | {"vocab": vocab}}
    wanted = [vocab["語"], vocab["z"], vocab["<0x01>"]]
    result = retire(settings, wanted, wanted, merges_only=False)
    assert result.stayed == dict.fromkeys(wanted[1:], Stay.CHARACTER)
    assert encoder(result.settings).encode("語").tokens == ["<0xE8>", "<0xAA>", "<0x9E>"]
    assert not retire(settings, wanted, [*wanted, vocab["<0xAA>"]], merges_only=False).retired


def test_wordpiece_tokens_stay():
    tokenizer = Tokenizer(models.WordPiece({"[UNK]": 0, "a": 1, "##b": 2, "ab": 3}))
    assert retire(settings_of(tokenizer), [3], [3], False).stayed == {3: Stay.TOKENIZER}
