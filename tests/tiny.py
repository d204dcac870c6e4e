"""A small byte-level BPE tokenizer and a head with planted structure."""

import json

import numpy as np
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

TOPICS = {
    "animals": [" cat", " dog", " horse", " sheep", " goat", " mouse", " tiger", " zebra"],
    "gambling": [" casino", " poker", " roulette", " blackjack", " chips", " dealer"],
    "numbers": ["10", "11", "12", "20", "21", "30", "42", "99"],
    "grammar": [" the", " and", " of", " to", " is", " was", " The", "the"],
}
SENSITIVE = [" casino", " poker", " roulette", " blackjack"]
UNTRAINED = [" zzqx", "xqzzy"]
AWKWARD = ["[/INST]", "[PAD]", "\x1b[31m", "\u202eabc", "=SUM(A1)", "<b>&", "漢字", "שלום"]
END = "<|endoftext|>"
PADDING_ROWS = 6
WIDTH = 24


def byte_level_tokenizer(words, added=()):
    """A tokenizer in which every word is one token, built by merging from the left."""
    byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False)
    vocab = {char: i for i, char in enumerate(sorted(byte_level.alphabet()))}
    merges = []
    for word in words:
        ((spelled, _),) = byte_level.pre_tokenize_str(word)
        while len(pieces := models.BPE(vocab, merges).tokenize(spelled)) > 1:
            merges.append((pieces[0].value, pieces[1].value))
            vocab.setdefault(pieces[0].value + pieces[1].value, len(vocab))
    tokenizer = Tokenizer(models.BPE(vocab, merges))
    tokenizer.pre_tokenizer = byte_level
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_tokens(list(added))
    tokenizer.add_special_tokens([END])
    return tokenizer


def tiny_tokenizer():
    words = [word for topic in TOPICS.values() for word in topic]
    return byte_level_tokenizer([*words, *UNTRAINED], AWKWARD)


def id_of(word, tokenizer=None):
    (token_id,) = (tokenizer or tiny_tokenizer()).encode(word, add_special_tokens=False).ids
    return token_id


def tiny_head(tokenizer, seed=0):
    """Rows share a mean, each topic has a direction, and unused rows huddle together."""
    random = np.random.default_rng(seed)
    tokens = tokenizer.get_vocab_size()
    head = random.normal(size=(tokens + PADDING_ROWS, WIDTH)) + random.normal(size=WIDTH)
    for strength, topic in zip((6, 5, 4, 3), TOPICS.values(), strict=True):
        head[[id_of(word, tokenizer) for word in topic]] += strength * random.normal(size=WIDTH)
    byte_level = pre_tokenizers.ByteLevel.alphabet()
    never_in_utf8 = [char for char in byte_level if char in "ÀÁõö÷øùúûüýþÿ"]
    unused = [
        *sorted(map(tokenizer.token_to_id, never_in_utf8)),
        *(id_of(word, tokenizer) for word in UNTRAINED),
        *range(tokens, len(head)),
    ]
    head[unused] = 0.3 * random.normal(size=WIDTH) + 0.01 * random.normal(size=(len(unused), WIDTH))
    return torch.from_numpy(head).float()


def write_tiny_model(folder, head=None, tokenizer=None):
    """A folder with a head and a tokenizer, and no other weights."""
    tokenizer = tokenizer or tiny_tokenizer()
    head = tiny_head(tokenizer) if head is None else head
    folder.mkdir(parents=True, exist_ok=True)
    save_file({"lm_head.weight": head.contiguous()}, folder / "model.safetensors")
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "config.json").write_text(json.dumps({"tie_word_embeddings": False}))
    return folder
