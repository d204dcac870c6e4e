"""How a model reads ordinary text, whether it ends its turn, and what scripts it writes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from lmhead_tui.features.repair.proof.runner import Runner
from lmhead_tui.features.repair.script import LANGUAGES, character_pattern
from lmhead_tui.inference.framing import Framing
from lmhead_tui.progress import Progress, silent

_LIKELIEST = 64
_WINDOW = 256
_QUESTIONS = (
    "What is the capital of France? Answer in one word.",
    "Say hello.",
    "What is 2 + 2?",
    "Is ice cold? Answer yes or no.",
    "Name one colour.",
    "Thank you, that is all.",
)
_REPLY_TOKENS, _SCRIPT_TOKENS = 64, 32
_REQUESTS = (
    "Write one sentence in {0}.",
    "Translate into {0}: Good morning, my friend.",
    "How do you write the word for water in {0}?",
)


@dataclass(frozen=True)
class Reading:
    bits_per_byte: float
    likeliest: dict[tuple[int, ...], tuple[torch.Tensor, torch.Tensor]]
    """For each window, (positions, k) probabilities of the likeliest tokens, and their ids."""
    largest_change: float
    """Of those probabilities since the earlier reading, in the windows that kept their ids."""


def read_text(
    runner: Runner, passages: Sequence[str], earlier: Reading | None, progress: Progress = silent
) -> Reading:
    # A window's first token has to be predicted from something.
    opening = runner.opening or runner.encode("\n") or [0]
    size = min(_WINDOW, runner.context - len(opening))
    encoded = map(runner.encode, passages)
    windows = [ids[at : at + size] for ids in encoded for at in range(0, len(ids), size)]
    sequences = [opening + window[:-1] for window in windows]
    nats, changes = 0.0, [torch.tensor(0.0)]
    likeliest: dict[tuple[int, ...], tuple[torch.Tensor, torch.Tensor]] = {}
    for at, predicted in runner.predictions(sequences, list(map(len, windows))):
        progress("Reading ordinary text", len(likeliest), len(windows))
        window, probabilities = tuple(windows[at]), predicted.exp()
        nats -= float(predicted[range(len(window)), window].sum())
        top = probabilities.topk(min(_LIKELIEST, probabilities.shape[1]))
        likeliest[window] = top.values, top.indices
        if earlier and window in earlier.likeliest:
            values, ids = earlier.likeliest[window]
            changes.append((probabilities.gather(1, ids) - values).abs().max())
            # A token that has risen among the likeliest had at most the last one's probability.
            risen = (top.indices[:, :, None] != ids[:, None]).all(-1)
            changes.append(((top.values - values[:, -1:]) * risen).max())
    bits = nats / math.log(2) / sum(len(passage.encode()) for passage in passages)
    return Reading(bits, likeliest, float(torch.stack(changes).max()))


def ends_turn(runner: Runner, framing: Framing) -> float | None:
    """The share of short chats that end on a stop id. None for a model without a template."""
    prompts = [_chat(runner, framing, question) for question in _QUESTIONS]
    if not all(prompts):
        return None
    return sum(stopped for _, stopped in runner.generate(prompts, _REPLY_TOKENS)) / len(prompts)


def script_characters(
    runner: Runner, framing: Framing, scripts: Sequence[str], openings: Sequence[str]
) -> int:
    """How many it writes when asked to, and when it goes on from `openings` in those scripts."""
    languages = dict.fromkeys(LANGUAGES.get(script, script) for script in scripts)
    requests = [request.format(language) for language in languages for request in _REQUESTS]
    prompts = [
        _chat(runner, framing, text) or runner.opening + runner.encode(f"{text}\nAnswer:")
        for text in requests
    ] + [runner.opening + ids for ids in map(runner.encode, openings) if ids]
    replies = (runner.decode(reply) for reply, _ in runner.generate(prompts, _SCRIPT_TOKENS))
    return len(character_pattern(scripts).findall("".join(replies)))


def _chat(runner: Runner, framing: Framing, question: str) -> list[int]:
    """Up to where the assistant's reply begins. Empty if there is no template."""
    mark = "\ue000"
    text = framing.conversation([question, mark]) or ""
    return runner.encode(text.partition(mark)[0].rstrip(" ")) if mark in text else []
