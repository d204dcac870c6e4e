"""What the panes read of the logits screen."""

from typing import TYPE_CHECKING

from lmhead_tui.features.logits.sampling_plan import SamplingPlan
from lmhead_tui.features.logits.study import Study
from lmhead_tui.tui.widgets.model_screen import ModelScreen

if TYPE_CHECKING:
    from lmhead_tui.features.explain.explainer import Explainer


class LogitsHost(ModelScreen):
    """The state that the panes of the Logits tab share."""

    study: Study | None = None
    protocol = SamplingPlan()
    explainer: "Explainer | None" = None
    """The explainer of the typed text in view, once it is ready."""

    @property
    def invitation(self) -> str:
        """What an empty pane says, until the model has been run on a text."""
        return (
            f"Press {self.keymap.label('run')} to run the model over text files, or "
            f"{self.keymap.label('type')} to type a text and see why it predicts what it does. "
            "Either loads the whole model."
        )
