"""Untrusted text in a message stays marked until it is shown, so that it can still be hidden.

Messages are cached, while what counts as sensitive changes with the lexicon and the review.
"""

import json
import re
from collections.abc import Callable, Iterator

from lmhead_tui.vocabulary.literal import BLUR, literal, literal_token

_MARK = "\0"  # JSON escapes it, so a quotation never holds one.
_LONGEST = 200

IsHidden = Callable[[int | None, str], bool]
"""It takes a token's id (None for other text) and the text, and says whether to hide it."""


def quote_token(token_id: int, text: str) -> str:
    """Mark a token in a message, so that it is escaped or hidden when it is shown."""
    return f"{_MARK}{json.dumps([token_id, text])}{_MARK}"


def quote_text(text: str) -> str:
    """Mark untrusted text in a message, so that it is escaped or hidden when it is shown."""
    return f"{_MARK}{json.dumps([None, text])}{_MARK}"


def quote_prose(text: str) -> str:
    """Quote the start of a model's text word by word, so that only sensitive words are hidden."""
    # A word that was cut in two would no longer be found in the lexicon.
    parts = [one[0] for one in re.finditer(r"\w+|\W+", text) if one.start() < _LONGEST]
    is_cut = sum(map(len, parts)) < len(text)
    return "".join(map(quote_text, parts)) + "…" * is_cut or "(nothing)"


def quotations(message: str) -> Iterator[tuple[int | None, str]]:
    """Yield the id, if any, and the text of each marked quotation in a message."""
    for part in message.split(_MARK)[1::2]:
        token_id, text = json.loads(part)
        yield token_id, text


def spelled(message: str, is_hidden: IsHidden) -> str:
    """Return the message ready to print, with each quotation escaped or blurred."""
    parts = message.split(_MARK)
    parts[::2] = map(literal, parts[::2])
    parts[1::2] = [
        BLUR if is_hidden(token_id, text) else _shown(token_id, text)
        for token_id, text in quotations(message)
    ]
    return "".join(parts)


def _shown(token_id: int | None, text: str) -> str:
    cut = text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"
    return literal(cut) if token_id is None else literal_token(cut)
