"""Ask the cheapest prompt of every token, and each later one only of those that have failed."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from lmhead_tui.analysis.repeats import GLITCH_BELOW, UNREADABLE, Probabilities
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.verify.prompts import Ids, Prompt
from lmhead_tui.progress import Progress

_ROUND = 1024  # Enough tokens that those which fail the first prompt fill a batch.
_ORDINARY_SHARE = 0.85


class Runner(Protocol):
    """A model that is loaded here, or served."""

    readable: int
    """It takes and gives the ids below this."""
    context: int
    """The most positions that it takes."""

    def ask(self, prompt: Prompt, ids: Ids) -> Probabilities:
        """The probability of each id after its prompt, for as many leading ids as make a batch."""


def fitting(runner: Runner, prompts: Sequence[Prompt], label: str) -> list[Prompt]:
    kept = [
        prompt
        for prompt in prompts
        if len(prompt) <= runner.context and max(prompt.prefix + prompt.suffix) < runner.readable
    ]
    if not kept:
        raise LmheadError(
            f"{label} takes {runner.context} positions and {runner.readable:,} ids, which no "
            "prompt fits. Check its config, and that the tokenizer is its own."
        )
    return kept


def best_probabilities(
    runner: Runner, prompts: Sequence[Prompt], ids: Ids
) -> Iterator[dict[int, float]]:
    """After each batch, the tokens that it settled, which may be none."""
    yield dict.fromkeys(ids[ids >= runner.readable].tolist(), UNREADABLE)
    ids = ids[ids < runner.readable]
    for start in range(0, len(ids), _ROUND):
        failing = ids[start : start + _ROUND]
        best = np.zeros(len(failing), np.float32)
        for prompt in prompts:
            done = 0
            while done < len(failing):
                answers = runner.ask(prompt, failing[done:])
                batch = slice(done, done := done + len(answers))
                best[batch] = np.fmax(best[batch], answers)  # A NaN is a failure to repeat.
                settled = (best[batch] >= GLITCH_BELOW) | (prompt is prompts[-1])
                pairs = failing[batch][settled].tolist(), best[batch][settled].tolist()
                yield dict(zip(*pairs, strict=True))
            failing, best = failing[best < GLITCH_BELOW], best[best < GLITCH_BELOW]


def check_able(
    runner: Runner, prompts: Sequence[Prompt], ordinary: Ids, label: str, progress: Progress
) -> None:
    """Refuse a model that would make every token look like a glitch."""
    ordinary = ordinary[ordinary < runner.readable]
    answers: list[float] = []
    for settled in best_probabilities(runner, prompts, ordinary):
        answers += settled.values()
        progress("Trying ordinary tokens", len(answers), len(ordinary))
    passed = sum(answer >= GLITCH_BELOW for answer in answers)
    if not passed or passed < _ORDINARY_SHARE * len(ordinary):
        raise LmheadError(
            f"{label} cannot do the task: it repeated only {passed} of {len(ordinary)} ordinary "
            "tokens, so a failure would prove nothing. It may be too small or too little trained, "
            "or have the wrong tokenizer. `lmhead tokens --sort glitch` ranks without prompting."
        )
