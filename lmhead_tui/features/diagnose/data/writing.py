"""Whether the model writes each added token at the places where the data has it."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from math import exp
from statistics import median

from lmhead_tui.features.diagnose.data.examples import TrainingData
from lmhead_tui.inference.runner import Runner
from lmhead_tui.progress import Progress, silent

_PLACES = 6
_FAIR_CHANCE = 0.1
_SHORT_CONTEXT, _MOST_CONTEXT = 256, 2048
_WORK = 8192
"""This is the most tokens to run. Once it is spent, the rarer added tokens go unverified."""


@dataclass(frozen=True)
class Writing:
    """What the model did at a few of one token's places."""

    id: int
    places: int
    written: int
    chance: float
    """The median probability that it gave the token."""
    instead: int | None
    """What it most often wrote instead. None if that was a stop, or if it made no mistake."""
    place: str
    """The first example in which it made a mistake, or else the first of all."""

    @property
    def works(self) -> bool:
        """Whether it wrote the token in half of the places, and would also when sampling."""
        return 2 * self.written >= self.places and self.chance >= _FAIR_CHANCE


def added_targets(data: TrainingData, added: Collection[int]) -> dict[int, list[tuple[int, int]]]:
    """Return each added token's (example, position) pairs, one an example, most used first."""
    wanted, places = {*added}, dict[int, dict[int, int]]()
    for index, example in enumerate(data.examples):
        if not wanted.isdisjoint(example.ids):
            for at in example.targets():
                if example.ids[at] in wanted:
                    places.setdefault(example.ids[at], {}).setdefault(index, at)
    return {one: [*places[one].items()] for one in sorted(places, key=lambda k: -len(places[k]))}


def verify_writing(
    data: TrainingData, added: Collection[int], runner: Runner, progress: Progress = silent
) -> list[Writing]:
    """Give the model each example up to the token, and see which token it writes next."""
    results, work = [], 0
    for token_id, places in added_targets(data, added).items():
        # Only long contexts are left out, to save work. The shortest alone are often all alike.
        longest = max(_SHORT_CONTEXT, median(at for _, at in places))
        short = sorted((one for one in places if one[1] <= longest), key=lambda one: one[1])
        drawn = [(data.examples[index], at) for index, at in short[:: -(-len(short) // _PLACES)]]
        drawn = [(one, at) for one, at in drawn if max(one.ids[: at + 1]) < runner.rows]
        if work > _WORK or not drawn:
            continue
        contexts = [one.ids[:at][-_MOST_CONTEXT:] for one, at in drawn]
        work += sum(map(len, contexts))
        stop = token_id if token_id in runner.stop_ids else None
        replies = runner.generate(contexts, 1, progress=progress)
        wrote = [one.ids[0] if one.ids else stop for one in replies]
        wrong = [(got, one) for got, (one, _) in zip(wrote, drawn, strict=True) if got != token_id]
        instead = Counter(got for got, _ in wrong).most_common(1)[0][0] if wrong else None
        place = wrong[0][1].place if wrong else drawn[0][0].place
        logs = runner.log_probs(contexts, [[token_id]] * len(contexts), progress)
        chance = exp(median(float(one[0]) for one in logs))
        written = len(drawn) - len(wrong)
        results.append(Writing(token_id, len(drawn), written, chance, instead, place))
    return results
