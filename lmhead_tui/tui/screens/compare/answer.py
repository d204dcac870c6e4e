"""The comparison's answer: a few sentences, over the words or topics gained and lost."""

import math
from collections.abc import Sequence

from lmhead_tui.features.compare.taught import extremes
from lmhead_tui.features.topics.listing import Catalogue
from lmhead_tui.features.topics.result import LEADING
from lmhead_tui.tui.screens.compare.compared import Compared
from lmhead_tui.tui.screens.compare.pane import TokenList, TokenListsPane
from lmhead_tui.tui.text import BOLD, DIM, PLAIN, Line, line, wrapped
from lmhead_tui.tui.widgets.tokens import TOKEN_HINTS
from lmhead_tui.vocabulary.literal import literal
from lmhead_tui.wording import ratio

_MOST_WORDS, _MOST_TOPICS = 500, 12


class AnswerPane(TokenListsPane):
    """The lineage of the two models, and what B was taught."""

    TITLE = "Lineage, and what B was taught"
    HELP = (
        "Whether B is derived from A, and the words that it has gained and lost. ×8 means that a "
        "word is eight times as likely in B, and ÷8 an eighth as likely. For a fine-tune that is "
        "measured against the typical word. The other view lists the topics, from the most gained "
        "to the most lost. The tables compare the heads row by row and vector by vector."
    )
    HINTS = ("tables", "view words/topics", "right next list", *TOKEN_HINTS)
    NARROWEST = 30
    _by_topic = False

    def subject(self, compared: Compared) -> object:
        """Start the cursors afresh when the view changes."""
        return self._by_topic

    def first_place(self) -> int:
        """Start on what was gained most."""
        return 0

    def caption(self, compared: Compared, width: int) -> list[Line]:
        """Give the sentences, with the lineage in bold."""
        paragraphs = [
            (literal(words), PLAIN if place else BOLD)
            for place, words in enumerate(compared.comparison.summary)
        ]
        if not (compared.answer.lessons or compared.answer.why_not_run):
            start = f"Press {self.host.keymap.label('run')} to run both models"
            doing = "Both models are running" if self.host.jobs else start
            paragraphs.append((f"{doing}, to find what B was taught.", DIM))
        rows = [row for words, style in paragraphs for row in wrapped(words, width - 2, style)]
        return [*(line(" ", row) for row in rows), []]

    def lists(self, compared: Compared) -> list[TokenList]:
        """List the words gained and lost, or the leading tokens of each topic gained or lost."""
        lessons = compared.answer.lessons
        if lessons is None or lessons.topics is None:
            return []
        if not self._by_topic:
            return [
                TokenList(
                    line((title, BOLD)),
                    compared.b,
                    ids,
                    lambda key: ratio(math.exp(lessons.words[key])),
                    7,
                )
                for title, ids in zip(
                    ("Gained", "Lost"), extremes(lessons.words, _MOST_WORDS), strict=True
                )
            ]
        catalogue = Catalogue(compared.pair.b, lessons.topics)
        gained, lost = extremes(lessons.topic_shifts, _MOST_TOPICS)
        return [
            TokenList(
                line((ratio(math.exp(lessons.topic_shifts[at])), BOLD), " ", catalogue.name(at)),
                compared.b,
                lessons.topics.members.ids_of(at, LEADING),
            )
            for at in [*gained, *reversed(lost)]
        ]

    def answering(self, compared: Compared) -> Sequence[object]:
        """Leave out the comparison itself, whose keys act on the tables."""
        return super().answering(compared)[:-1]

    def do_view(self) -> None:
        """Switch between the words and the topics."""
        self._by_topic = not self._by_topic
