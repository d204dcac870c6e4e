"""A run in a few lines, which show what was checked even when nothing is wrong."""

from collections.abc import Iterator

from lmhead_tui.features.diagnose.behaviour.result import Answer, Behaviour, Chats, Reading
from lmhead_tui.features.diagnose.quoting import quote_prose


def run_report(behaviour: Behaviour) -> tuple[str, ...]:
    """Describe the run. The model's own text is in marked quotations."""
    return tuple(_lines(behaviour))


def _lines(behaviour: Behaviour) -> Iterator[str]:
    if reading := behaviour.reading:
        yield reading_line(reading)
    if chats := behaviour.chats:
        yield stopping_line(chats)
        yield from map(answer_line, chats.answers)


def reading_line(reading: Reading) -> str:
    """Say how well the model predicts the passage."""
    return (
        f"Its loss on a simple passage is {reading.first:.1f} nats a token, and "
        f"{reading.second:.1f} when the passage is repeated. Guessing gives {reading.guessing:.1f}."
    )


def stopping_line(chats: Chats) -> str:
    """Say how often the model stops, and how likely that is."""
    return (
        f"{chats.stopped} of {len(chats.answers)} answers stopped. After a short finished answer, "
        f"its chance of stopping is {chats.stop_chance:.2g}."
    )


def answer_line(answer: Answer) -> str:
    """Quote a question and the start of the model's answer."""
    return f'To "{answer.question}" it answered: {quote_prose(answer.text)}'
