"""Which tensor was read and why, with the model's figures."""

from lmhead_tui.signoff.summary import summarise
from lmhead_tui.signoff.summary_facts import summary_facts
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.text import facts
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.pane import TextPane
from lmhead_tui.vocabulary.literal import literal


class AboutScreen(ModelScreen):
    """The summary that `lmhead analyze` prints."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        summary = summarise(self.model, check=session.check, base=session.base)
        listed = [
            ("Model", summary.model + (f"@{summary.revision}" if summary.revision else "")),
            *summary_facts(summary),
            ("Review", str(self.model.review.path)),
        ]
        shown = [(name, literal(value)) for name, value in listed]
        self.panes = [TextPane(self, "About this model", lambda width: facts(shown, width))]

    def do_about(self) -> None:
        """Go back, so that the key which opens this screen also closes it."""
        self.do_back()
