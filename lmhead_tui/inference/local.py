"""Run a model that is loaded in this process."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from lmhead_tui.analysis.repeats import LOCAL
from lmhead_tui.compute.memory import is_out_of_memory
from lmhead_tui.errors import LmheadError
from lmhead_tui.inference.batches import Batches, Suffix
from lmhead_tui.inference.framing import Framing
from lmhead_tui.inference.generation import greedy
from lmhead_tui.inference.half_weights import HalfWeights
from lmhead_tui.inference.head_states import HeadCall, watch_head
from lmhead_tui.inference.network import Network
from lmhead_tui.inference.runner import RUNNING, Ids, LogProbs, Reply, Runner, shared_prefix
from lmhead_tui.inference.sampling import Passages, continue_randomly, in_rounds, tokens_written
from lmhead_tui.progress import Progress, silent

# Positions times parameters: about a second of a CPU, so that a run is quick to cancel.
_CPU_BATCH_WORK = 5e10
_FEWEST_CPU_POSITIONS, _MOST_CPU_POSITIONS, _GPU_POSITIONS = 128, 512, 4096
_MOST_LOGITS = 1 << 25
_GENERATING_FACTOR = 8  # A batch that generates runs only one of its positions at a time.
_SAMPLING_FACTOR = 16  # Sampling has no prompts to run, so its batches can be larger still.
# Running a prefix apart, and checking that this is right, pays only from these sizes on.
_SHORTEST_PREFIX, _FEWEST_SHARING = 8, 4
_KEPT_PREFIXES = 8

_SAMPLING = "Sampling the model's own text"

Result = TypeVar("Result")


@contextmanager
def within_memory() -> Iterator[None]:
    """Turn running out of memory into a message. Features put it around arithmetic on logits."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise LmheadError(
            "The model fits in memory, but there is no room left to run it. Free some, give a "
            "shorter text, or choose another --device."
        ) from error


class LocalRunner(Runner):
    """Runs a transformers or PEFT model in this process, and leaves it as it was found."""

    name = LOCAL

    def __init__(self, model: Any, framing: Framing) -> None:
        super().__init__(framing)
        self._network = network = Network(model)
        self.device, self.context = network.device, network.context
        stops = network.model.generation_config.eos_token_id
        self.stop_ids = (stops,) if isinstance(stops, int) else tuple(stops or ())
        self._positions = _GPU_POSITIONS
        if self.device.type == "cpu":
            affordable = int(_CPU_BATCH_WORK / network.model.num_parameters())
            self._positions = min(max(affordable, _FEWEST_CPU_POSITIONS), _MOST_CPU_POSITIONS)
        self._prefixes: deque[Batches] = deque(maxlen=_KEPT_PREFIXES)
        first = torch.zeros(1, 1, dtype=torch.long)
        self.logit_count: int = self._run(lambda: network.logits(first, first[0]), 1).shape[1]
        self.rows = min(self.logit_count, len(network.model.get_input_embeddings().weight))

    @within_memory()
    def log_probs(
        self, prompts: Sequence[Ids], continuations: Sequence[Ids], progress: Progress = silent
    ) -> list[LogProbs]:
        """Give the log-probability of each token of each continuation, after its prompt."""
        self.check_ids(continuations)
        pairs = zip(prompts, continuations, strict=True)
        sequences = [[*prompt, *continuation[:-1]] for prompt, continuation in pairs]
        counts, found = list(map(len, continuations)), dict[int, LogProbs]()
        for places, logits in self.logit_batches(sequences, counts, progress):
            targets = torch.tensor([token for at in places for token in continuations[at]])
            own = logits.gather(1, targets.to(logits.device)[:, None])[:, 0] - logits.logsumexp(1)
            cuts = np.cumsum([counts[at] for at in places[:-1]], dtype=int)
            found |= dict(zip(places, np.split(own.cpu().numpy(), cuts), strict=True))
        return [found[at] for at in range(len(counts))]

    def logits(
        self, sequences: Sequence[Ids], counts: Sequence[int], progress: Progress = silent
    ) -> Iterator[tuple[int, torch.Tensor]]:
        """Yield each sequence's place, with the (count, V) logits after its last `count` tokens.

        The longest come first. The logits are in float32, on the model's device.
        """
        for places, logits in self.logit_batches(sequences, counts, progress):
            yield from zip(places, logits.split([counts[at] for at in places]), strict=True)

    def logit_batches(
        self, sequences: Sequence[Ids], counts: Sequence[int], progress: Progress = silent
    ) -> Iterator[tuple[list[int], torch.Tensor]]:
        """Like `logits`, but yield a batch's places, with its sequences' logits in one tensor."""
        self.check_ids(sequences)
        self._check_length(max(map(len, sequences), default=0))
        given = [list(ids[:-count]) for ids, count in zip(sequences, counts, strict=True)]
        batches = self._after_shared_prefix(given)
        order = sorted(range(len(sequences)), key=lambda at: -len(sequences[at]))
        suffixes = [Suffix(list(sequences[at][len(batches.prefix) :]), counts[at]) for at in order]
        done = 0
        while done < len(order):
            progress(RUNNING, done, len(order))
            work = partial(self._next_batch, batches, suffixes[done : done + self._positions])
            count, logits = self._run(work, len(suffixes[done].ids))
            yield order[done : done + count], logits
            done += count

    def generate(
        self,
        prompts: Sequence[Ids],
        most: int,
        suppress: Collection[int] = (),
        *,
        own_settings: bool = False,
        progress: Progress = silent,
    ) -> list[Reply]:
        """Continue each prompt greedily for at most `most` tokens, none of them in `suppress`."""
        ends, most = self._with_room(prompts, most)
        width, written = most + max(map(len, ends), default=0), list[list[int]]()

        def next_batch() -> list[list[int]]:
            size = max(1, self._positions * _GENERATING_FACTOR // width)
            on_step = partial(progress, RUNNING, len(written), len(ends))
            batch = ends[len(written) :][:size]
            return greedy(self._network, batch, most, suppress, own_settings, on_step)

        while len(written) < len(ends):
            written += self._run(next_batch, max(1, width // _GENERATING_FACTOR))
        strings = own_settings and self._network.model.generation_config.stop_strings
        stop_strings = [strings] if isinstance(strings, str) else list(strings or ())
        return [self._reply(ids, stop_strings) for ids in written]

    def sample(self, count: int, length: int, progress: Progress = silent) -> Iterator[Passages]:
        """Yield, in batches, `count` passages of `length` tokens that the model writes unprompted.

        They are drawn at temperature 1, and are the same on every run. A short context cuts them.
        """
        length = max(1, min(length, self.context - len(self.opening)))
        written, total = 0, tokens_written(count, length)
        progress(_SAMPLING, 0, total)
        weights = self._run(lambda: HalfWeights(self._network.model), self._positions)

        def next_batch(starts: NDArray[np.int64], draws: NDArray[np.float64]) -> Passages:
            fitting = min(self._positions * _SAMPLING_FACTOR // length, _MOST_LOGITS // self.rows)
            size = min(1 << (max(fitting, 1).bit_length() - 1), len(starts))

            def on_step(step: int) -> None:
                progress(_SAMPLING, written + step * size, total)

            with weights.in_use():
                batch = starts[:size], draws[:size]
                return continue_randomly(self._network, *batch, self.rows, on_step)

        def write(starts: NDArray[np.int64], draws: NDArray[np.float64]) -> Iterator[Passages]:
            nonlocal written
            while len(starts):
                work = partial(next_batch, starts, draws)
                batch = self._run(work, max(1, length // _SAMPLING_FACTOR))
                starts, draws = starts[len(batch.ids) :], draws[len(batch.ids) :]
                written += batch.ids.size
                yield batch

        return in_rounds(count, length, self.opening, self.text_start[-1], write)

    def head_states(self, ids: Ids, count: int = 1) -> HeadCall:
        """Give what the head read and wrote after the last `count` tokens."""
        self.check_ids([ids])
        self._check_length(len(ids))
        return self._run(lambda: watch_head(self._network, list(ids), count), self._positions)

    @within_memory()
    def _run(self, work: Callable[[], Result], fewest_positions: int) -> Result:
        """Do `work` on the model, and again with smaller batches each time that memory runs out."""
        while True:
            try:
                with self._network.running():
                    return work()
            except (MemoryError, RuntimeError) as error:
                if not is_out_of_memory(error) or self._positions <= fewest_positions:
                    raise
                self._positions //= 2

    def _next_batch(self, batches: Batches, waiting: Sequence[Suffix]) -> tuple[int, torch.Tensor]:
        logits = np.cumsum([one.wanted for one in waiting]) * self.logit_count
        return batches.run(waiting[: max(1, (logits <= _MOST_LOGITS).sum())], self._positions)

    def _after_shared_prefix(self, sequences: Sequence[list[int]]) -> Batches:
        shared = shared_prefix(sequences)
        for known in self._prefixes:
            if known.prefix == shared[: len(known.prefix)] and 2 * len(known.prefix) > len(shared):
                return known
        if len(shared) < _SHORTEST_PREFIX or len(sequences) < _FEWEST_SHARING:
            return Batches(self._network, ())
        self._prefixes.append(batches := Batches(self._network, shared))
        return batches

    def _reply(self, ids: list[int], stop_strings: Sequence[str]) -> Reply:
        kept = list(takewhile(lambda token: token not in self.stop_ids, ids))
        for end in range(1, len(kept) + 1) if stop_strings else ():
            if any(map(self.decode(kept[:end]).__contains__, stop_strings)):
                return Reply(kept[:end], True)
        return Reply(kept, len(kept) < len(ids))
