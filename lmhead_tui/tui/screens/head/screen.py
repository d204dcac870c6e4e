"""The Head tab: the curve, the vectors, their clusters and the glitch list."""

from collections.abc import Sequence

from lmhead_tui.tui.screens.head.glitches import GlitchesPane
from lmhead_tui.tui.screens.head.spectrum import SpectrumPane
from lmhead_tui.tui.screens.head.vectors import VectorsPane
from lmhead_tui.tui.screens.vector.cluster import ClusterPane
from lmhead_tui.tui.screens.vector.selected import SelectedVector
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.widgets.model_screen import ModelScreen
from lmhead_tui.tui.widgets.pane import Pane


class HeadScreen(ModelScreen):
    """The Head tab: four panes in a large terminal, and one or two in a small one."""

    TAB = "head"
    HINTS = ("pane_4 glitches", "export", "undo")

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.selected = SelectedVector(self)
        self.spectrum = SpectrumPane(self, self.selected)
        self.vectors = VectorsPane(self, self.selected, lambda: self.activate(self.cluster))
        self.cluster = ClusterPane(self, self.selected)
        self.glitches = GlitchesPane(self)
        self.panes = [self.spectrum, self.vectors, self.cluster, self.glitches]
        self.activate(self.vectors)
        # The curve and k can be changed from any pane.
        self.do_scale, self.do_span = self.spectrum.do_scale, self.spectrum.do_span
        self.do_more, self.do_fewer = self.selected.do_more, self.selected.do_fewer

    def layout_order(self) -> Sequence[Pane]:
        """List the panes in the order in which the layout places them."""
        return [self.spectrum, self.glitches, self.vectors, self.cluster]

    def shown_when_narrow(self) -> Sequence[Pane]:
        """Choose the panes for a small terminal."""
        if self.glitches.active:
            return [self.glitches]
        return [self.spectrum if self.spectrum.active else self.cluster, self.vectors]
