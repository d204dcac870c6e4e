"""A small model whose topics are known: lists of words, each with a direction of its own."""

import numpy as np
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from tests.tiny import write_tiny_model

THEMES = {
    "weekdays": " Monday Tuesday Wednesday Thursday Friday Saturday Sunday weekend weekday",
    "colours": " red blue green yellow purple orange pink brown grey violet",
    "places": " Ottawa Toronto Quebec Alberta Ontario Calgary Winnipeg Manitoba",
    "verbs": " simplify clarify verify notify modify justify classify purify",
    "gambling": " casino casinos poker roulette blackjack gambling croupier jackpots wagered",
    "numbers": " 1990 1991 1992 1993 1994 1995 1996 1997",
    "russian": " дом город время жизнь слово рука вода земля",
    "markup": " [/INST] <b>& [bold] </svg> {{x}} \x1b[31m =SUM( \u202e<i>",
}
WORDS = {name: [f" {word}" for word in text.split(" ")[1:]] for name, text in THEMES.items()}
TEXTS = [word for words in WORDS.values() for word in words]
HIDDEN = "casino|poker|roulette|blackjack|jackpot|wager"
ROWS, WIDTH = 1500, 64


def ids_of(theme):
    return [256 + TEXTS.index(word) for word in WORDS[theme]]


def planted_tokenizer(texts=TEXTS):
    """The 256 bytes, the texts, and fillers. Each text is a token as a whole word."""
    byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    fillers = [f" w{number}x" for number in range(ROWS - 256 - len(texts))]
    spelled = [byte_level.pre_tokenize_str(text)[0][0] for text in [*texts, *fillers]]
    vocab = {token: at for at, token in enumerate([*sorted(byte_level.alphabet()), *spelled])}
    tokenizer = Tokenizer(models.BPE(vocab, [], ignore_merges=True))
    tokenizer.pre_tokenizer, tokenizer.decoder = byte_level, decoders.ByteLevel()
    return tokenizer


def noise_head(seed=0):
    """Like a trained head in its mean and its falling spectrum, and in nothing else."""
    random = np.random.default_rng(seed)
    spreads = np.arange(1, WIDTH + 1) ** -0.3
    return random.normal(size=(ROWS, WIDTH)) * spreads + random.normal(size=WIDTH)


def planted_head():
    head, random = noise_head(), np.random.default_rng(1)
    for theme in WORDS:
        head[ids_of(theme)] += 0.7 * random.normal(size=WIDTH)
    return head


def write_model(folder, head, texts=TEXTS):
    return write_tiny_model(folder, torch.from_numpy(head).float(), planted_tokenizer(texts))
