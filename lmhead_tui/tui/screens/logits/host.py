"""What the panes read of the logits screen."""

from lmhead_tui.features.logits.study import Study
from lmhead_tui.tui.widgets.model_screen import ModelScreen


class LogitsHost(ModelScreen):
    study: Study | None = None

    @property
    def invitation(self) -> str:
        return (
            f"Press {self.keymap.label('run')} to run the model over text, or "
            f"{self.keymap.label('type')} to type a prompt. Either loads the whole model."
        )
