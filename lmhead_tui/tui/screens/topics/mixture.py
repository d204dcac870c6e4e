"""What the model was trained on, beside the topics that it weighs."""

from lmhead_tui.features.mixture.result import Mixture
from lmhead_tui.features.mixture.run import mixture_of
from lmhead_tui.features.mixture.wording import details, first_samples, interval
from lmhead_tui.features.topics.listing import Catalogue
from lmhead_tui.tui.screens.topics.table import TopicTable
from lmhead_tui.tui.text import BOLD, DIM, WARNING, Line, bar, facts, line, wrapped
from lmhead_tui.tui.widgets.pane import TextPane
from lmhead_tui.vocabulary.literal import literal

_BAR_WIDTH = 30


class MixturePane(TextPane):
    """The estimated shares of the model's training text."""

    HELP = (
        "The shares of the model's training text by domain, estimated from passages that it "
        "writes unprompted, with one passage of each domain to read. To measure it against your "
        "own corpora, run `lmhead mixture --reference`."
    )
    HINTS = ("run estimate shares", "down scroll", "zoom")

    def __init__(self, topics: TopicTable) -> None:
        super().__init__(topics.host, "What it was trained on", self._lines)
        self._topics = topics
        self._made: tuple[Catalogue, Mixture] | None = None

    def _mixture(self) -> Mixture | None:
        """Give the stored estimate, made again whenever what is hidden may have changed."""
        if self._topics.topics is None or (sample := self._topics.host.model.stored.sample) is None:
            return None
        listed = self._topics.catalogue
        if self._made is None or self._made[0] is not listed:
            # Tokens that were revealed singly stay hidden here, since that can be undone.
            catalogue = Catalogue(listed.model, listed.topics, listed.reveal)
            self._made = listed, mixture_of(catalogue, sample)
        return self._made[1]

    def _lines(self, width: int) -> list[Line]:
        if (mixture := self._mixture()) is None:
            invitation = (
                f"Press {self.host.keymap.label('run')} to estimate its shares of code, science, "
                "law and more, and to size the themes by them. This downloads and runs the whole "
                "model, which takes minutes on a CPU. The result is kept."
            )
            return wrapped(invitation, width)
        lines = [row for text in mixture.warnings for row in wrapped(text, width, WARNING)]
        for one in mixture.domains:
            figures = line((f"{one.name:12}{one.share:6.1%}", BOLD), (f"{interval(one):>12} ", DIM))
            lines.append(figures + bar(one.share, min(max(width - 31, 0), _BAR_WIDTH)))
        lines += wrapped(f"From {mixture.tokens:,} tokens. {mixture.note}", width, DIM)
        for pairs in (details(mixture), first_samples(mixture)):
            lines += [[], *facts([(title, literal(text)) for title, text in pairs], width)]
        return lines
