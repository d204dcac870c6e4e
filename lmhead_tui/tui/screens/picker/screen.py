"""Choose a model: one already analysed, one in the Hub cache, or a typed id or path."""

from lmhead_tui.audit.opening import OpenOptions, known_models
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress
from lmhead_tui.tui.screens.first import first_screen
from lmhead_tui.tui.session import Session, open_session
from lmhead_tui.tui.text import DIM, GOOD, Line, line
from lmhead_tui.tui.widgets.bars import Heading
from lmhead_tui.tui.widgets.form import Field
from lmhead_tui.tui.widgets.pane import TablePane
from lmhead_tui.tui.widgets.screen import PaneScreen
from lmhead_tui.tui.widgets.table import Column, Table
from lmhead_tui.vocabulary.literal import literal

_TYPED = -1


class ModelsPane(TablePane):
    """The list of models to choose from."""

    HELP = (
        "The models that lmhead has analysed, latest first, then those in Hugging Face's cache. "
        "You can also type a Hub id, id@revision, a folder, an adapter or a weights file."
    )
    HINTS = ("open", "type enter an id or a path")


class PickerScreen(PaneScreen):
    """The first screen when no model was named."""

    HINTS = ()

    def __init__(
        self, settings: OpenOptions, reveal: bool = False, against: str | None = None
    ) -> None:
        super().__init__()
        self._settings, self._reveal, self._against = settings, reveal, against
        columns = [Column("", 9, self._state, right=False), Column("model", 0, self._model_name)]
        self._table = Table(self, columns)
        self.panes = [ModelsPane(self, self._table, "Choose a model")]
        self._list()

    def heading(self) -> Heading:
        """Say what lmhead is for, where an open model has its status."""
        about = "Choose a model, to see what is wrong with it and what it has learned."
        return Heading("lmhead", line((about, DIM)))

    def on_screen_resume(self) -> None:
        """List the models again, since one may just have been analysed."""
        self._list()

    def _list(self) -> None:
        self._models = list(known_models().items())
        self._table.show([*range(len(self._models)), _TYPED], keep=True)

    def _state(self, row: int) -> Line:
        if row == _TYPED:
            return []
        return line(("analysed", GOOD) if self._models[row][1] else ("Hub cache", DIM))

    def _model_name(self, row: int) -> str:
        return "Type a Hub id or a path…" if row == _TYPED else literal(self._models[row][0])

    def do_open(self) -> None:
        """Open the cursor's model, or on the last row ask for a name."""
        if self._table.key in (None, _TYPED):
            self.do_type()
        else:
            self._open(self._models[self._table.cursor][0])

    def do_type(self) -> None:
        """Ask for a model's name, and open it."""
        hint = "Such as openai-community/gpt2, id@revision, a folder or a weights file."
        self.ask([Field("Model", hint=hint)], lambda typed: self._open(typed.strip()))

    def _open(self, name: str) -> None:
        if not name:
            raise LmheadError("Type a model's name, or cancel.")

        def start(progress: Progress) -> Session:
            return open_session(name, self._settings, self._reveal, progress, self._against)

        self.stop_jobs()
        self.run_job(start, lambda one: self.explorer.open(first_screen(one)), background=True)
