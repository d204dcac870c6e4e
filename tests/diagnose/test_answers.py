"""Models that look broken and are sound, and the reverse, as scripted answers."""

from types import SimpleNamespace

import numpy as np
import pytest

from lmhead_tui.checkpoint.chat.template import ChatTemplate
from lmhead_tui.features.diagnose.behaviour.measuring import measure_chats
from lmhead_tui.features.diagnose.behaviour.result import Behaviour, Reading
from lmhead_tui.features.diagnose.quoting import quote_prose, spelled
from lmhead_tui.features.diagnose.result import Fix, Problem, Severity
from lmhead_tui.features.diagnose.rules import gibberish, never_stops, untrained_added
from lmhead_tui.inference.framing import Framing
from lmhead_tui.inference.runner import Reply, Runner
from lmhead_tui.vocabulary.literal import BLUR

STOP, TURN_END = 0, 1
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}:{{ m.content }}\x01{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)
RAMBLING = "".join(np.random.default_rng(0).choice([*"abcdefghijklmnopqrstuvwxyz"], 2000))
CASE = SimpleNamespace(
    base=None, origin=SimpleNamespace(location=SimpleNamespace(base=None)), name=str, names=str
)


class Scripted(Runner):
    """Its tokens are bytes. It gives one answer to everything, and stops by `chance(text)`."""

    rows, context, work = 256, 4096, 0

    def __init__(self, answer, chance, stop=TURN_END):
        template = ChatTemplate(TEMPLATE, "test", {})
        super().__init__(
            Framing(lambda t: [*t.encode()], lambda i: bytes(i).decode(), (), template)
        )
        self.answer, self.chance, self.stop_ids = answer, chance, (stop,)

    def log_probs(self, prompts, continuations, progress=None):
        pairs = zip(prompts, continuations, strict=True)
        return [np.log([*[0.5] * len(c[1:]), self.chance(self.decode(p + c))]) for p, c in pairs]

    def generate(self, prompts, most, suppress=(), **options):
        replies = []
        for prompt in prompts:
            done = len(self.decode(prompt).partition("assistant:")[2])
            text, stop, _ = self.answer[done : done + most].partition(chr(self.stop_ids[0]))
            replies.append(Reply(self.encode(text), bool(stop)))
            self.work += len(prompt) + most
        return replies


def severities(problems):
    return [problem.severity for problem in problems]


@pytest.mark.parametrize(
    ("answer", "chance", "stop", "expected"),
    [
        pytest.param(RAMBLING[:400] + "\x01", lambda _: 1e-6, TURN_END, [], id="long answers"),
        pytest.param(RAMBLING, lambda _: 0.6, TURN_END, [], id="longer than is followed"),
        pytest.param(RAMBLING, lambda _: 0.002, TURN_END, ["error"], id="runs on"),
        pytest.param("Paris. " * 99, lambda _: 0.6, TURN_END, ["error"], id="loops"),
        pytest.param("Paris.user:Why?\x01", lambda _: 0.01, TURN_END, ["error"], id="next turn"),
        pytest.param(
            f"<think>{RAMBLING}",
            lambda text: 0.9 if "</think>" in text else 1e-6,
            TURN_END,
            [],
            id="reasons first",
        ),
        pytest.param(f"<think>{RAMBLING}", lambda _: 1e-6, TURN_END, ["error"], id="only reasons"),
        pytest.param("What? " * 99, lambda _: 1e-8, STOP, [], id="a base with a template"),
        pytest.param("Well. " * 99, lambda _: 0.04, STOP, ["error"], id="frozen markers"),
    ],
)
def test_whether_it_stops(answer, chance, stop, expected):
    runner = Scripted(answer, chance, stop)
    behaviour = Behaviour(chats=measure_chats(runner, TURN_END))
    assert severities(never_stops.judge(CASE, behaviour, [])) == expected
    assert runner.work < 1800
    assert Behaviour.from_text(behaviour.to_text()) == behaviour


@pytest.mark.parametrize(
    ("first", "second", "answer", "expected"),
    [
        pytest.param(6.9, 0.04, None, [], id="a narrow fine-tune"),
        pytest.param(5.8, 5.8, None, ["error"], id="damaged"),
        pytest.param(5.8, 5.8, "Paris.\x01", ["warning"], id="it still chats"),
        pytest.param(2.0, 0.2, "\x01", ["error"], id="empty answers"),
        pytest.param(3.0, 2.5, None, [], id="too small to copy"),
        pytest.param(11.0, 0.5, None, ["error"], id="another tokenizer"),
    ],
)
def test_whether_it_reads(first, second, answer, expected):
    chats = answer and measure_chats(Scripted(answer, lambda _: 0.9), TURN_END)
    behaviour = Behaviour(reading=Reading(first, second, 10.8, 50), chats=chats)
    assert severities(gibberish.judge(CASE, behaviour, [])) == expected


def test_a_token_that_the_model_writes_is_no_fault_however_its_row_looks():
    def judged(*texts):
        ids = tuple(map(ord, texts))
        looks = Problem(untrained_added.NAME, Severity.ERROR, "", "", ids, Fix("", ids))
        return list(untrained_added.judge(CASE, behaviour, [looks]))

    behaviour = Behaviour(chats=measure_chats(Scripted("{easy}Paris.\x01", lambda _: 1), TURN_END))
    assert judged("{", "}") == []
    (problem,) = judged("{", "#")
    assert problem.ids == problem.fix.ids == (ord("#"),)


def test_only_the_sensitive_words_of_an_answer_are_hidden():
    chats = measure_chats(Scripted("\x1b[2J a casino " * 50, lambda _: 0.001), TURN_END)
    (problem,) = never_stops.judge(CASE, Behaviour(chats=chats), [])
    shown = spelled(problem.evidence[0], lambda token_id, text: text == "casino")
    assert ("casino" in shown, "\x1b" in shown, " a " in shown) == (False, False, True)


def test_a_long_answer_is_not_cut_inside_a_sensitive_word():
    shown = spelled(quote_prose("a " * 98 + "casino b"), lambda token_id, text: text == "casino")
    assert shown == "a " * 98 + f"{BLUR}…"
