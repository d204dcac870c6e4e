"""The added and special tokens that only a tokenizer's configs name."""

from collections.abc import Iterator, Mapping
from typing import Any

from tokenizers import AddedToken, Tokenizer

from lmhead_tui.checkpoint.source import Source
from lmhead_tui.progress import Progress

_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


def add_named_tokens(encoder: Tokenizer, source: Source, progress: Progress) -> None:
    """Add the configs' tokens as transformers does, but only under the ids that they state."""
    config = source.json("tokenizer_config.json", progress)
    known = encoder.get_added_tokens_decoder()
    next_id = max(encoder.get_vocab_size(with_added_tokens=False), max(known, default=-1) + 1)
    additions = {}
    for token_id, token in sorted(numbered_tokens(config).items()):
        held_as = encoder.token_to_id(token.content)
        if held_as is None and token_id == next_id:
            additions[token_id], next_id = token, next_id + 1
        elif held_as == token_id and (token.special or token_id not in known):
            additions[token_id] = token

    named = source.json("special_tokens_map.json", progress) | config
    for key, value in named.items():
        for content in _contents(value) if key.endswith(("_token", "_special_tokens")) else ():
            listed = (i for i, token in additions.items() if token.content == content)
            if (held_as := encoder.token_to_id(content)) is None:
                held_as = next(listed, None)
            if held_as is not None:
                plain = AddedToken(content, normalized=False)
                token = additions.get(held_as, known.get(held_as, plain))
                token.special = True
                additions[held_as] = token
    encoder.add_tokens([token for _, token in sorted(additions.items())])


def numbered_tokens(config: Mapping[str, Any]) -> dict[int, AddedToken]:
    """The added tokens that a tokenizer_config.json lists with their ids."""
    entries = config.get("added_tokens_decoder")
    return {
        int(key): AddedToken(
            content, **{flag: bool(entry[flag]) for flag in _FLAGS if flag in entry}
        )
        for key, entry in (entries.items() if isinstance(entries, dict) else ())
        if key.isdecimal() and len(key) < 10 and isinstance(entry, dict)
        for content in _contents(entry.get("content"))
    }


def _contents(value: object) -> Iterator[str]:
    """A setting holds a text, a token's fields, or a list or mapping of those."""
    match value:
        case {"content": str(content)} | str(content) if content:
            yield content
        case dict():
            yield from _contents(list(value.values()))
        case list():
            for item in value:
                yield from _contents(item)
