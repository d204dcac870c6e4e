"""Whether a model can copy a word that it is given as text."""

from collections.abc import Sequence
from dataclasses import dataclass

from lmhead_tui.features.repair.proof.runner import Runner, shared_length
from lmhead_tui.progress import Progress, silent

_EXAMPLES = (" river", "ing", "qzDataFrame", " Pariss", "();")
_LINES = ("{0} => {0}\n", 'Text: "{0}"\nCopy: "{0}"\n\n', '"{0}" "{0}" "{0}" "{0}"\n')
"""Worked examples: a pair, a quoted copy and a run. The last {0} is the model's to write.

No one form is enough for a small model. GPT-2 drops a word's leading space after a quote.
"""


@dataclass
class _Attempt:
    place: int
    given: list[int]
    """The prompt, and the tokens that the model is known to write next."""
    guess: list[int]
    """The tokens that would finish the copy."""
    goal: str
    """The prompt and the word, as text."""


def copied(runner: Runner, words: Sequence[str], progress: Progress = silent) -> list[bool]:
    """Whether greedy decoding writes each word after any of the prompts, in whatever tokens."""
    passed = [False] * len(words)
    for done, line in enumerate(_LINES):
        progress("Copying glitch words", done, len(_LINES))
        worked = "".join(map(line.format, _EXAMPLES))
        attempts = [
            _attempt(runner, place, worked + line[: line.rindex("{0}")].format(word), word)
            for place, word in enumerate(words)
            if not passed[place]
        ]
        while attempts := [one for one in attempts if _fits(runner, one)]:
            attempts = _advance(runner, attempts, passed)
            progress("Copying glitch words", done, len(_LINES))
    return passed


def _attempt(runner: Runner, place: int, prompt: str, word: str) -> _Attempt:
    # The word may merge with the prompt's last character, which the model then has to write too.
    whole = runner.opening + runner.encode(prompt + word)
    given = shared_length([whole, runner.opening + runner.encode(prompt)])
    return _Attempt(place, whole[:given], whole[given:], runner.decode(whole))


def _fits(runner: Runner, attempt: _Attempt) -> bool:
    return bool(attempt.guess) and len(attempt.given) + len(attempt.guess) <= runner.context


def _advance(runner: Runner, attempts: list[_Attempt], passed: list[bool]) -> list[_Attempt]:
    """One pass checks a whole guess. Where the model spells it otherwise, a new guess follows."""
    going_on = []
    sequences = [one.given + one.guess[:-1] for one in attempts]
    for at, predicted in runner.predictions(sequences, [len(one.guess) for one in attempts]):
        attempt, chosen = attempts[at], predicted.argmax(-1).tolist()
        written = attempt.given + chosen[: shared_length([chosen, attempt.guess]) + 1]
        text = runner.decode(written)
        if text.startswith(attempt.goal):
            passed[attempt.place] = True
        elif attempt.goal.startswith(text) and len(text) > len(runner.decode(attempt.given)):
            guess = runner.encode(attempt.goal[len(text) :])
            going_on.append(_Attempt(attempt.place, written, guess, attempt.goal))
    return going_on
