"""Small BPE tokenizers of the kinds that real models have."""

import json

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

from tests.tiny import END, TOPICS, byte_level_tokenizer

WORDS = [
    *(word for topic in TOPICS.values() for word in topic),
    *(" cats", " dogs", " there", " then", "he", "at", "er", "or", "se", "ere", "ats", "漢字"),
]
ADDED = ["<think>", "[PAD]"]
START = "<start>"
TEXT = "The cat and the dogs was there, then 42 cats<think>: the 漢字 of poker chips.\n" * 4


def every_split(vocab):
    """Merges as SentencePiece's and tiktoken's vocabularies are converted."""
    return [
        (piece[:cut], piece[cut:])
        for piece in sorted(vocab, key=vocab.get)
        for cut in range(1, len(piece))
        if piece[:cut] in vocab and piece[cut:] in vocab
    ]


def byte_level():
    """As GPT-2's, with added and special tokens last, and a post-processor that names one."""
    tokenizer = byte_level_tokenizer(WORDS, ADDED)
    tokenizer.add_special_tokens([START])
    opening = [(START, tokenizer.token_to_id(START))]
    template = processors.TemplateProcessing(f"{START} $A", special_tokens=opening)
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    return tokenizer


def whole_words():
    """As Llama 3's: several merges make one token, and some words are made by none."""
    settings = json.loads(byte_level().to_str())
    vocab = settings["model"]["vocab"]
    vocab["Ġquizzical"] = len(vocab)
    settings["model"] |= {"merges": every_split(vocab), "ignore_merges": True}
    for token in settings["added_tokens"]:
        token["id"] += 1
    settings["post_processor"]["processors"][1]["special_tokens"][START]["ids"][0] += 1
    return Tokenizer.from_str(json.dumps(settings))


def byte_fallback(fallback=True):
    """As Llama 2's: special tokens first, then bytes, merged pieces and characters."""
    words = [word.replace(" ", "▁") for word in WORDS]
    merged = {word[:stop] for word in words for stop in range(2, len(word) + 1)}
    pieces = [
        *("<unk>", END),
        *(f"<0x{byte:02X}>" for byte in range(256) if fallback),
        *sorted(merged, key=lambda piece: (len(piece), piece)),
        *sorted({*"".join(words), "é", "語"}),
    ]
    vocab = {piece: token_id for token_id, piece in enumerate(pieces)}
    model = models.BPE(vocab, every_split(vocab), unk_token="<unk>", byte_fallback=fallback)
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never", split=False)
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence(steps)
    tokenizer.add_special_tokens(["<unk>", END])
    tokenizer.add_tokens(ADDED)
    return tokenizer


KINDS = {kind.__name__: kind for kind in (byte_level, whole_words, byte_fallback)}
