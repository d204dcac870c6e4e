"""How a model reads ordinary text, and what scripts it writes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from lmhead_tui.features.repair.script import LANGUAGES, character_pattern
from lmhead_tui.features.trial.version import Version
from lmhead_tui.inference.runner import Runner
from lmhead_tui.progress import Progress, silent
from lmhead_tui.vocabulary.table import Vocabulary

_LIKELIEST = 64
_WINDOW = 256
_SCRIPT_TOKENS, _RUNS = 32, 5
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
    """This is the most that one of them moved since the earlier reading, for the same ids."""


def read_text(
    version: Version, passages: Sequence[str], earlier: Reading | None, progress: Progress = silent
) -> Reading:
    """Measure how well the model predicts the passages, and what has changed since `earlier`."""
    runner = version.runner
    opening = runner.text_start
    size = min(_WINDOW, runner.context - len(opening))
    encoded = ([i for i in runner.encode(text) if i < runner.rows] for text in passages)
    windows = [ids[at : at + size] for ids in encoded for at in range(0, len(ids), size)]
    sequences = [opening + window[:-1] for window in windows]
    nats, changes = 0.0, [torch.tensor(0.0)]
    likeliest: dict[tuple[int, ...], tuple[torch.Tensor, torch.Tensor]] = {}
    for at, logits in version.predictions(sequences, list(map(len, windows))):
        predicted = logits.log_softmax(-1).cpu()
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


def script_characters(runner: Runner, scripts: Sequence[str], vocabulary: Vocabulary) -> int:
    """Count the scripts' characters that the model writes when it is asked to, or led into them."""
    pattern, is_text = character_pattern(scripts), vocabulary.is_kind("text")
    languages = dict.fromkeys(LANGUAGES.get(script, script) for script in scripts)
    requests = [request.format(language) for language in languages for request in _REQUESTS]
    prompts = [
        runner.chat([{"role": "user", "content": text}])
        or runner.opening + runner.encode(f"{text}\nAnswer:")
        for text in requests
    ]
    # Even a base model goes on with a run of the scripts' own tokens.
    own = [text for i, text in enumerate(vocabulary.texts) if is_text[i] and pattern.search(text)]
    runs = ["".join(own[start::_RUNS][:6]) * 2 for start in range(_RUNS)]
    prompts += [runner.opening + ids for ids in map(runner.encode, runs) if ids]
    replies = runner.generate(prompts, _SCRIPT_TOKENS)
    return len(pattern.findall("".join(runner.decode(reply.ids) for reply in replies)))
