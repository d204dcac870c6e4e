"""Copy to the clipboard of the machine that the user sits at."""

import os
import subprocess
from contextlib import suppress

from textual.app import App


def copy(app: App[object], text: str) -> None:
    """Put text on the clipboard, through the terminal and through tmux."""
    app.copy_to_clipboard(text)
    if os.environ.get("TMUX"):  # By default tmux drops the sequence that Textual has just sent.
        with suppress(OSError, subprocess.TimeoutExpired):
            command = ["tmux", "load-buffer", "-w", "-"]
            subprocess.run(command, input=text.encode(), capture_output=True, timeout=2)
