"""Give a model a passage and a few questions. It takes at most about 2,000 tokens of work."""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from statistics import median

import numpy as np

from lmhead_tui.features.diagnose.behaviour.result import Answer, Chats, Reading
from lmhead_tui.inference.runner import Runner
from lmhead_tui.progress import Progress, silent

OPENING = "Tom and his sister lived in a small house near the river."
_PASSAGE = (
    f"{OPENING} Every morning they walked to school together, and on the way they stopped to "
    "feed the ducks. One day it began to rain, so they ran home and told their mother about it."
)
_CUE = 3
"""The tokens of the second copy that a model needs to see that it is a copy."""
_QUESTIONS = (
    # Each question, a finished answer, and what a right answer holds.
    ("What is the capital of France?", "The capital of France is Paris.", "paris"),
    ("How many days are in a week?", "There are seven days in a week.", r"\b(7|seven)\b"),
    ("Say hello.", "Hello! How can I help you today?", r"^\W*(hello|hi)\b"),
    ("What is 2 + 3?", "2 + 3 = 5.", r"\b(5|five)\b"),
    ("What is the opposite of hot?", "The opposite of hot is cold.", "cold"),
    ("What color is grass?", "Grass is green.", "green"),
)
_ROUNDS = ((4, 24), (2, 40), (2, 128), (1, 320))
"""How many unfinished answers go on in each round, and by how many tokens."""
_ENOUGH = 2
"""This many answers that stop, or that run on while none stops, settle the question."""
_LOOP_WINDOW, _LOOP_SHARE = 64, 0.45
"""An answer loops if less than this share of its last pairs of tokens are distinct."""
_MOST_STOPS = 3
_OPEN_TAG = re.compile(r"<(\w+)>(?!.*</\1>)|\[([A-Z]+)\](?!.*\[/\2\])", re.DOTALL)


def measure_reading(runner: Runner, rows: int, progress: Progress = silent) -> Reading | None:
    """Give the passage twice. A narrow fine-tune reads the first badly, but still copies it."""
    start = runner.text_start
    room = (runner.context - len(start)) // 2
    ids, again = runner.encode(_PASSAGE)[:room], runner.encode(f"\n{_PASSAGE}")[:room]
    if len(set(ids)) <= 2 * _CUE:  # A tokenizer for proteins or music knows almost none of it.
        return None
    losses = -runner.log_probs([start], [[*ids, *again]], progress)[0]
    first, second = losses[1 : len(ids)], losses[len(ids) + _CUE :]
    return Reading(float(first.mean()), float(second.mean()), math.log(rows), len(ids))


def measure_chats(
    runner: Runner, turn_end: int | None = None, progress: Progress = silent
) -> Chats | None:
    """Let the model answer, and find its chance of stopping. None if it can hold no chat.

    `turn_end` is the token with which the template ends an answer.
    """
    prompts = [runner.chat([{"role": "user", "content": one[0]}]) or [] for one in _QUESTIONS]
    if not all(prompts) or max(map(len, prompts)) + _ROUNDS[0][1] > runner.context:
        return None
    interview = _Interview(runner, prompts, turn_end, progress)
    answers = interview.answers(_ROUNDS, own_settings=True)
    reasoning = _closed_reasoning(runner.decode(prompts[0][-4:]), answers[-1])
    loss, stop_chance, turn_end_chance = interview.after_finished_answers(reasoning)
    missed = None if turn_end in runner.stop_ids else turn_end
    chats = Chats(answers, loss, stop_chance, missed, turn_end_chance, bool(reasoning))
    if chats.mostly_stop or stop_chance < 0.1:
        return chats
    # It would stop, and does not. So something in its generation config may forbid that.
    unhindered = interview.answers(_ROUNDS[:1], own_settings=False)
    return replace(chats, stops_without_settings=sum(a.stopped for a in unhindered) > chats.stopped)


@dataclass(frozen=True)
class _Interview:
    runner: Runner
    prompts: list[list[int]]
    turn_end: int | None
    progress: Progress

    def answers(
        self, rounds: tuple[tuple[int, int], ...], own_settings: bool
    ) -> tuple[Answer, ...]:
        """Follow answers until it is plain whether they stop. The longest comes last."""
        finished: list[Answer] = []
        written: dict[int, list[int]] = {at: [] for at in range(rounds[0][0])}
        unfinished: list[Answer] = []
        for count, most in rounds:
            places = list(written)[:count]
            prompts = [self.prompts[at] + written[at] for at in places]
            replies = self.runner.generate(
                prompts, most, own_settings=own_settings, progress=self.progress
            )
            unfinished = []
            for at, reply in zip(places, replies, strict=True):
                written[at] += reply.ids
                answer = self._answer(at, written[at], reply.stopped)
                if answer.stopped or answer.ran_on:
                    finished.append(answer)
                    del written[at]
                else:
                    unfinished.append(answer)
            stopped = sum(one.stopped for one in finished)
            if not written or stopped >= _ENOUGH or len(finished) - 2 * stopped >= _ENOUGH:
                return tuple(finished)
        return (*finished, *unfinished)

    def _answer(self, place: int, ids: list[int], stopped: bool) -> Answer:
        question, _, right = _QUESTIONS[place]
        text, tail = self.runner.decode(ids), ids[-_LOOP_WINDOW:]
        loops = len(set(pairwise(tail))) < _LOOP_SHARE * len(tail)
        is_past_its_turn = self.turn_end in ids or any(map(text.__contains__, self._next_turn))
        # A stop string ends an answer with the very text that opens the next turn.
        is_past_its_turn &= not (stopped and text.rstrip().endswith(self._last_texts()))
        first_line = text.strip().partition("\n")[0]
        is_right = re.search(right, first_line, re.IGNORECASE) and question not in first_line
        return Answer(
            question,
            text,
            tuple(ids),
            stopped=stopped and not is_past_its_turn,
            ran_on=is_past_its_turn or (not stopped and loops),
            on_topic=bool(is_right),
        )

    def _turn_end_text(self) -> str:
        return "" if self.turn_end is None else self.runner.decode([self.turn_end])

    def _last_texts(self) -> tuple[str, ...]:
        return tuple(filter(None, [self._turn_end_text().strip(), *self._next_turn]))

    @cached_property
    def _next_turn(self) -> list[str]:
        """The text with which the template opens the user's next turn, if it has any."""
        chat = self.runner.framing.conversation(["one", "FIRST", "SECOND"]) or ""
        between = re.search("FIRST(.*)SECOND", chat, re.DOTALL)
        opening = between[1].replace(self._turn_end_text(), "").strip() if between else ""
        return [opening] if len(opening) > 1 else []

    def after_finished_answers(self, reasoning: str) -> tuple[float, float, float]:
        """The loss on short right answers, and the chances of a stop and a turn's end there."""
        runner, turn_end = self.runner, self.turn_end
        written = [self._finished(at, reasoning) for at in range(len(self.prompts))]
        stops = sorted(runner.stop_ids, key=lambda one: one != turn_end)
        stops = [one for one in stops if one < runner.rows][:_MOST_STOPS]
        ends = stops if turn_end is None or turn_end in stops else [*stops, turn_end]
        logs = runner.log_probs(self.prompts, [ids + ends[:1] for ids in written], self.progress)
        losses = [-one[: len(ids)].mean() for one, ids in zip(logs, written, strict=True)]
        chances = {end: np.exp([one[-1] for one in logs]) for end in ends[:1]}
        chats = [prompt + ids for prompt, ids in zip(self.prompts, written, strict=True)]
        for end in ends[1:]:
            logs = runner.log_probs(chats, [[end]] * len(chats), self.progress)
            chances[end] = np.exp(np.concatenate(logs))
        return (
            float(median(losses)),
            float(np.median(sum(chances[one] for one in stops))),
            0.0 if turn_end is None else float(np.median(chances[turn_end])),
        )

    def _finished(self, place: int, reasoning: str) -> list[int]:
        """A right answer as the template writes it, perhaps after a space or empty tags."""
        (question, answer, _), prompt = _QUESTIONS[place], self.prompts[place]
        chat, found, _ = (self.runner.framing.conversation([question, answer]) or "").rpartition(
            answer
        )
        ids = self.runner.encode(chat + found)
        if reasoning or len(ids) <= len(prompt) or ids[: len(prompt)] != prompt:
            return self.runner.encode(reasoning + answer)
        return ids[len(prompt) :]


def _closed_reasoning(prompt_end: str, answer: Answer) -> str:
    """The start of the model's own reasoning with its tag closed, or "" if it left none open."""
    tag = None if answer.stopped or answer.ran_on else _OPEN_TAG.search(prompt_end + answer.text)
    if not tag or tag.start() > len(prompt_end) + 2:
        return ""
    return answer.text[:80] + (f"\n</{tag[1]}>\n\n" if tag[1] else f"[/{tag[2]}]")
