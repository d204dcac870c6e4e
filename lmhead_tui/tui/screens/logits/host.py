"""What the panes read of the logits screen."""

from typing import TYPE_CHECKING

from lmhead_tui.features.logits.protocol import Protocol
from lmhead_tui.features.logits.study import Study
from lmhead_tui.tui.widgets.model_screen import ModelScreen

if TYPE_CHECKING:
    from lmhead_tui.features.explain.explainer import Explainer


class LogitsHost(ModelScreen):
    study: Study | None = None
    protocol = Protocol()
    explainer: "Explainer | None" = None
    """Of the prompt in view, once it is ready."""

    @property
    def invitation(self) -> str:
        return (
            f"Press {self.keymap.label('run')} to run the model over text, or "
            f"{self.keymap.label('type')} to type a prompt and see why it predicts what it does. "
            "Either loads the whole model."
        )
