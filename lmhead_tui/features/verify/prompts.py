"""Prompts whose next token should be the one being verified.

They are built from ids, since a token's text may encode to other tokens, or merge with a quote.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lmhead_tui.inference.framing import Framing

TOKEN = -1
"""Stands for the token, or the word, that is to be copied."""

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
    """The prefix is the same for every token, so it is run once."""
    suffix: tuple[int, ...]
    """The suffix starts with TOKEN."""

    @property
    def copies(self) -> int:
        """How many times the model is shown what it is to copy."""
        return self.suffix.count(TOKEN)

    def before(self, word: Sequence[int], token: int) -> list[int]:
        """Give the prompt for copying `word`, with the copy written up to `token`."""
        filled = [one for part in self.suffix for one in (word if part == TOKEN else (part,))]
        return [*self.prefix, *filled, *word[: word.index(token)]]


def build_prompts(framing: Framing) -> list[Prompt]:
    """Build the prompts in the order in which they are tried, which is the cheapest first."""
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
        prompts.append(prompt_of(framing, (), chat, shown))
    return prompts


def prompt_of(framing: Framing, opening: Sequence[int], text: str, shown: list[int]) -> Prompt:
    """Fill the marks of `text` with the examples and then the token, and end before the last."""
    pieces = text.split(MARK)[:-1]
    fillers = np.repeat([*shown, TOKEN], len(pieces) // (len(shown) + 1)).tolist()
    ids = list(opening)
    for piece, filler in zip(pieces, fillers, strict=True):
        ids += [*(framing.encode(piece) if piece else ()), filler]
    first = ids.index(TOKEN)
    return Prompt(tuple(ids[:first]), tuple(ids[first:-1]))
