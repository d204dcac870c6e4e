"""Whether a model can copy a word that it is given as text, in whatever tokens it chooses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from lmhead_tui.features.trial.version import Version
from lmhead_tui.inference.runner import shared_prefix
from lmhead_tui.progress import Progress, silent

_EXAMPLES = (" river", "ing", "qzDataFrame", " Pariss", "();")
_LINES = ("{0} => {0}\n", 'Text: "{0}"\nCopy: "{0}"\n\n', '"{0}" "{0}" "{0}" "{0}"\n')
"""Worked examples: a pair, a quoted copy and a run. The last {0} is the model's to write.

No one form is enough for a small model. GPT-2 drops a word's leading space after a quote.
"""
_UNFINISHED = "\ufffd"  # What the first bytes of a character decode to.
_SPARE_TOKENS = 2  # A copy takes a token a byte at most, apart from spaces before it.


@dataclass(frozen=True)
class _Attempt:
    place: int
    prompt: list[int]
    goal: str
    """The prompt and the word, as text."""
    written: list[int]
    """The tokens that the model is known to write after the prompt."""
    guess: list[int]
    """The tokens that would finish the copy."""


def loosely(text: str) -> str:
    """Drop case and spaces, which make no difference to whether a word has been said."""
    return "".join(text.casefold().split())


def copies(
    version: Version,
    words: Sequence[str],
    progress: Progress = silent,
    fold: Callable[[str], str] = str,
) -> list[list[int] | None]:
    """Give the ids in which greedy decoding writes each word, or None if no prompt gets it to.

    A copy must equal the word once `fold` has been applied to both.
    """
    found: list[list[int] | None] = [None] * len(words)
    for line in _LINES:
        worked, opening = "".join(map(line.format, _EXAMPLES)), line[: line.rindex("{0}")]
        attempts = [
            _attempt(version, place, worked + opening.format(word), word, fold)
            for place, word in enumerate(words)
            if found[place] is None
        ]
        while attempts := [one for one in attempts if _can_go_on(version, one, words[one.place])]:
            attempts = _advance(version, attempts, found, fold, progress)
    return found


def _attempt(
    version: Version, place: int, prompt: str, word: str, fold: Callable[[str], str]
) -> _Attempt:
    # The word may merge with the prompt's last character, which the model then has to write too.
    runner = version.runner
    whole = runner.opening + runner.encode(prompt + word)
    given = shared_prefix([whole, runner.opening + runner.encode(prompt)])
    return _Attempt(place, given, fold(runner.decode(whole)), [], whole[len(given) :])


def _can_go_on(version: Version, attempt: _Attempt, word: str) -> bool:
    is_short = len(attempt.written) <= len(word.encode()) + _SPARE_TOKENS
    whole = attempt.prompt + attempt.written + attempt.guess
    return is_short and bool(attempt.guess) and version.can_read(whole)


def _advance(
    version: Version,
    attempts: list[_Attempt],
    found: list[list[int] | None],
    fold: Callable[[str], str],
    progress: Progress,
) -> list[_Attempt]:
    """Check each whole guess in one pass. Where the model spells it otherwise, guess again."""
    going_on, runner = [], version.runner
    sequences = [one.prompt + one.written + one.guess[:-1] for one in attempts]
    predictions = version.predictions(sequences, [len(one.guess) for one in attempts])
    for done, (at, logits) in enumerate(predictions):
        progress("Copying words", done, len(attempts))
        attempt, chosen = attempts[at], logits.argmax(-1).tolist()
        written = attempt.written + chosen[: len(shared_prefix([chosen, attempt.guess])) + 1]
        text = fold(runner.decode(attempt.prompt + written))
        if text.startswith(attempt.goal):
            found[attempt.place] = written
        elif attempt.goal.startswith(text := text.rstrip(_UNFINISHED)):
            guess = runner.encode(attempt.goal[len(text) :])
            going_on.append(replace(attempt, written=written, guess=guess))
    return going_on
