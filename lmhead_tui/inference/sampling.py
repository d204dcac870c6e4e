"""Let a model write passages unprompted, at temperature 1, by one algorithm on every device.

A model is trained on windows cut from anywhere in its data. So if the first token is drawn by its
frequency in that data, and the rest from the model, the passage is like a random window. Starting
after the end-of-text token would give only the starts of documents, which favours short ones.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import pad
from transformers.cache_utils import DynamicLayer

from lmhead_tui.inference.network import Network
from lmhead_tui.inference.runner import NotFiniteError

_SEED = 0
_FIRST_ROUND = 128
_WALK = 6


class Passages(NamedTuple):
    ids: NDArray[np.int64]
    """(n, length) the tokens that the model wrote after each start."""
    expected: NDArray[np.float32]
    """(n, V) each passage's mean next-token distribution, which varies far less than its counts."""


Write = Callable[[NDArray[np.int64], NDArray[np.float64]], Iterator[Passages]]
"""Takes the starts and the draws of `continue_randomly`, and yields their passages in batches."""


def tokens_written(count: int, length: int) -> int:
    """Count the tokens that `in_rounds` has the model write, with those of its opening walk."""
    return _WALK * min(count, _FIRST_ROUND) + count * length


def in_rounds(
    count: int, length: int, opening: list[int], first: int, write: Write
) -> Iterator[Passages]:
    """Yield `count` passages in batches. Each round starts from the frequencies seen so far.

    The first frequencies come from a short walk from the token `first`, one token at a time.
    """
    random = np.random.default_rng(_SEED)

    def after(tokens: NDArray[np.int64], steps: int) -> Iterator[Passages]:
        starts = np.c_[np.tile(np.array(opening, np.int64), (len(tokens), 1)), tokens]
        return write(starts, random.random((len(tokens), steps)))

    tokens = np.full(min(count, _FIRST_ROUND), first)
    for _ in range(_WALK):
        walked = [(batch.ids[:, 0], batch.expected.sum(0)) for batch in after(tokens, 1)]
        tokens = np.concatenate([ids for ids, _ in walked])
    frequencies = np.array([expected for _, expected in walked], np.float64).sum(0) / length
    done = 0
    while done < count:
        size = min(max(done, _FIRST_ROUND), count - done)
        tokens = random.choice(len(frequencies), size, p=frequencies / frequencies.sum())
        for batch in after(tokens, length):
            frequencies += batch.expected.sum(0)
            yield batch
        done += size


def continue_randomly(
    network: Network,
    starts: NDArray[np.int64],
    draws: NDArray[np.float64],
    rows: int,
    on_step: Callable[[int], None],
) -> Passages:
    """Write a token after the (n, width) `starts` for each of the (n, length) uniform `draws`.

    The draws decide every token, so the result does not depend on the batch or on torch's random
    state. Only ids below `rows` are written. Nothing inside the loop waits for a GPU.
    """
    width, length = starts.shape[1], draws.shape[1]
    ids = pad(torch.from_numpy(starts), (0, length)).to(network.device)
    uniform = torch.from_numpy(draws).float().to(network.device)
    total, probabilities = torch.zeros(2, len(ids), rows, device=network.device)
    for step, logits in enumerate(_logits_at_each_step(network, ids, width)):
        on_step(step)
        torch.softmax(logits[:, :rows].to(network.device), 1, out=probabilities)
        total += probabilities
        ids[:, width + step] = _drawn(probabilities, uniform[:, step])
    if not total.isfinite().all():
        raise NotFiniteError
    return Passages(ids[:, width:].cpu().numpy(), total.div_(length).cpu().numpy())


def _logits_at_each_step(network: Network, ids: torch.Tensor, width: int) -> Iterator[torch.Tensor]:
    """Yield the (n, V) logits for each column of `ids` from `width` on, as the caller fills it."""
    cache: dict[str, Any] = {}
    for end in range(width, ids.shape[1]):
        unread = ids[:, end - 1 if cache else 0 : end]
        logits, kept = network.step(unread, cache)
        if not cache:
            for one in kept.values():
                one.layers = [_with_room(layer, ids.shape[1]) for layer in one.layers]
        cache = kept
        yield logits


def _drawn(probabilities: torch.Tensor, uniform: torch.Tensor) -> torch.Tensor:
    """Give the (n,) ids at which the cumulative probabilities pass the draws. It overwrites them.

    `torch.multinomial` makes a random number for every token of the vocabulary, which on a CPU
    takes a quarter as long as a small model does.
    """
    cumulative = probabilities.cumsum_(1)
    targets = uniform[:, None] * cumulative[:, -1:]
    return torch.searchsorted(cumulative, targets)[:, 0].clamp_(max=probabilities.shape[1] - 1)


def _with_room(layer: Any, length: int) -> Any:
    """Preallocate a plain cache layer. Sliding windows and recurrent states are left alone."""
    plain = type(layer) is DynamicLayer and layer.is_initialized
    return _PreallocatedLayer(layer.keys, layer.values, length) if plain else layer


class _PreallocatedLayer(DynamicLayer):
    """A layer of the attention cache that is written in place. transformers copies it each step."""

    def __init__(self, keys: torch.Tensor, values: torch.Tensor, length: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.lazy_initialization(keys, values)
        self._room = [
            one.new_empty(*one.shape[:-2], length, one.shape[-1]) for one in (keys, values)
        ]
        self.update(keys, values)

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Append the new keys and values, and give all of them so far."""
        start = self.get_seq_length()
        self.keys, self.values = (
            room[..., : start + key_states.shape[-2], :] for room in self._room
        )
        self.keys[..., start:, :], self.values[..., start:, :] = key_states, value_states
        return self.keys, self.values
