"""One vector's clusters, reached from a token or a finding."""

from lmhead_tui.spectrum.result import POLE_DEPTH
from lmhead_tui.tui.screens.vector.cluster import ClusterPane
from lmhead_tui.tui.screens.vector.selected import SelectedVector
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.widgets.model_screen import ModelScreen


class VectorScreen(ModelScreen):
    """One vector's clusters at their full depth."""

    def __init__(self, session: Session, index: int, side: int) -> None:
        super().__init__(session)
        self.panes = [ClusterPane(self, SelectedVector(self, index, POLE_DEPTH), side)]
