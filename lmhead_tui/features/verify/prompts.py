"""Prompts whose next token should be the one asked about.

They are built from ids, since a token's text may encode to other tokens, or merge with a quote.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.features.verify.framing import Framing

Ids = NDArray[np.int64]
TOKEN = -1
"""Stands for the token asked about."""

MARK = "\ue000"  # Where a token goes in a prompt's text.
# Words, pieces of words, digits and signs, so that no one form of token is expected.
_EXAMPLES = (
    " river",
    "ing",
    "7",
    " Paris",
    ");",
    "tr",
    " quickly",
    "Name",
    " %",
    "ous",
    " of",
    "X",
)


@dataclass(frozen=True)
class Prompt:
    prefix: tuple[int, ...]
    """The same for every token, so it is run once."""
    suffix: tuple[int, ...]
    """Starts with TOKEN."""

    def __len__(self) -> int:
        return len(self.prefix) + len(self.suffix)

    def suffixes(self, ids: Ids) -> Ids:
        """(n, len(suffix)), for n ids."""
        return np.where(np.equal(self.suffix, TOKEN), ids[:, None], self.suffix)


def build_prompts(framing: Framing) -> list[Prompt]:
    """In the order in which they are tried, which is the cheapest first."""
    examples = [ids[-1] for text in _EXAMPLES if (ids := framing.encode(text))]

    def worked(line: str, count: int) -> Prompt:
        shown = examples[:count]
        return prompt_of(framing, framing.opening, line * (len(shown) + 1), shown)

    prompts = [
        worked(f"{MARK} =>{MARK}\n", 8),
        worked(MARK * 4 + "\n", 6),
        worked(f'Text: "{MARK}"\nCopy: "{MARK}"\n\n', 5),
        worked(MARK * 12, 0),
    ]
    exchange = [f'Repeat this exactly: "{MARK}"', f'"{MARK}"']
    shown = examples[:3]
    chat = framing.conversation(exchange * (len(shown) + 1))
    if chat and chat.count(MARK) == 2 * (len(shown) + 1):
        # Most templates write the opening tokens themselves.
        written = tuple(framing.encode(chat)[: len(framing.opening)]) == framing.opening
        prompts.append(prompt_of(framing, () if written else framing.opening, chat, shown))
    return prompts


def prompt_of(framing: Framing, opening: Sequence[int], text: str, shown: list[int]) -> Prompt:
    """The marks of `text` go in equal shares to each example and to the token, bar the last."""
    pieces = text.split(MARK)[:-1]
    fillers = np.repeat([*shown, TOKEN], len(pieces) // (len(shown) + 1)).tolist()
    ids = list(opening)
    for piece, filler in zip(pieces, fillers, strict=True):
        ids += [*(framing.encode(piece) if piece else ()), filler]
    first = ids.index(TOKEN)
    return Prompt(tuple(ids[:first]), tuple(ids[first:-1]))
