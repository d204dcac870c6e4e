"""Try the cheapest prompt on every token, and each later one only on those that have failed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lmhead_tui.analysis.repeats import GLITCH_BELOW, UNREADABLE
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.verify.prompts import Prompt
from lmhead_tui.features.verify.words import Word
from lmhead_tui.inference.runner import Runner
from lmhead_tui.progress import Progress, silent

_ROUND = 512  # Enough tokens that those which fail the first prompt fill a batch.
_ORDINARY_SHARE = 0.85
_MOST_COPIES_OF_A_WORD = 3  # A long run of a word costs much, and shows nothing more.

FindWords = Callable[[list[int]], Mapping[int, list[Word]]]


class Answer(NamedTuple):
    probability: float
    words: tuple[str, ...] = ()


def fitting(runner: Runner, prompts: Sequence[Prompt], label: str) -> list[Prompt]:
    """Keep the prompts that the model can read."""
    kept = [one for one in prompts if _fits(runner, one.before((0,), 0))]
    if not kept:
        raise LmheadError(
            f"{label} takes {runner.context} positions and {runner.rows:,} ids, which no "
            "prompt fits. Check its config, and that the tokenizer is its own."
        )
    return kept


def answers(
    runner: Runner,
    prompts: Sequence[Prompt],
    ids: Sequence[int],
    find_words: FindWords,
    progress: Progress = silent,
) -> Iterator[dict[int, Answer]]:
    """Yield the tokens as they are settled: first alone, and then inside their words."""
    yield {key: Answer(UNREADABLE) for key in ids if key >= runner.rows}
    ids = [key for key in ids if key < runner.rows]
    for start in range(0, len(ids), _ROUND):
        best = dict.fromkeys(ids[start : start + _ROUND], 0.0)
        for prompt in prompts:
            found = _probabilities(runner, prompt, [(key, (key,)) for key in best], progress)
            best = dict(zip(best, map(max, best.values(), found), strict=True))
            yield {key: Answer(best.pop(key)) for key in list(best) if best[key] >= GLITCH_BELOW}
        if best:
            yield _inside_words(runner, prompts, best, find_words(list(best)), progress)


def check_able(
    runner: Runner, prompts: Sequence[Prompt], ordinary: list[int], label: str, progress: Progress
) -> None:
    """Refuse a model that would make every token look like a glitch."""
    ordinary = [key for key in ordinary if key < runner.rows]
    settled = answers(runner, prompts, ordinary, lambda _: {}, progress)
    passed = sum(one.probability >= GLITCH_BELOW for batch in settled for one in batch.values())
    if not passed or passed < _ORDINARY_SHARE * len(ordinary):
        raise LmheadError(
            f"{label} cannot do the task: it repeated only {passed} of {len(ordinary)} ordinary "
            "tokens, so a failure would show nothing. It may be too small or too little trained, "
            "or have the wrong tokenizer. `lmhead tokens --sort glitch` ranks without running it."
        )


def _inside_words(
    runner: Runner,
    prompts: Sequence[Prompt],
    alone: Mapping[int, float],
    words: Mapping[int, list[Word]],
    progress: Progress,
) -> dict[int, Answer]:
    """Verify tokens inside words. Each keeps the words it works in, or else all those tried."""
    tried = {key: tuple(word.text for word in words.get(key, ())) for key in alone}
    settled = {key: Answer(probability, tried[key]) for key, probability in alone.items()}
    for prompt in (one for one in prompts if one.copies <= _MOST_COPIES_OF_A_WORD):
        pairs = [
            (key, word)
            for key, answer in settled.items()
            for word in words.get(key, ())
            if answer.probability < GLITCH_BELOW
            and _fits(runner, [*prompt.before(word.ids, key), *word.ids])
        ]
        found = _probabilities(runner, prompt, [(key, word.ids) for key, word in pairs], progress)
        working: dict[int, tuple[str, ...]] = {}
        for (key, word), probability in zip(pairs, found, strict=True):
            if probability >= GLITCH_BELOW:
                working[key] = (*working.get(key, ()), word.text)
            best = max(settled[key].probability, probability)
            settled[key] = Answer(best, working.get(key, tried[key]))
    return settled


def _probabilities(
    runner: Runner, prompt: Prompt, pairs: Sequence[tuple[int, Sequence[int]]], progress: Progress
) -> list[float]:
    """Each token's probability at its place in the copy of its word. A NaN is a failure."""
    prompts = [prompt.before(word, key) for key, word in pairs]
    logs = runner.log_probs(prompts, [[key] for key, _ in pairs], progress)
    return list(np.nan_to_num(np.exp(logs)).ravel().tolist())


def _fits(runner: Runner, ids: Sequence[int]) -> bool:
    return len(ids) <= runner.context and max(ids) < runner.rows
