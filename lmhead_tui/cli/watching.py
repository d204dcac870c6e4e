"""Show a long job's progress on stderr."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from lmhead_tui.audit.opening import OpenOptions, open_base, open_model
from lmhead_tui.audit.state import AuditState
from lmhead_tui.cli.output import tell
from lmhead_tui.progress import Pace, Progress
from lmhead_tui.vocabulary.literal import literal

_QUIET_SECONDS = 0.3
_LOG_SECONDS = 10


@contextmanager
def watching() -> Iterator[Progress]:
    """Show progress as one redrawn line on a terminal, or as an occasional line in a log."""
    on_terminal = _on_terminal()
    pace = Pace()
    due = time.monotonic() + (0 if on_terminal else _LOG_SECONDS)
    drawn = ""

    def show(stage: str, done: int, total: int) -> None:
        nonlocal due, drawn
        line = literal(pace.describe(stage, done, total))
        if time.monotonic() >= due or (on_terminal and stage != drawn):
            # Wrapping is off while it is drawn, so that a narrow terminal keeps to one line.
            shown = f"\r\x1b[?7l{line}\x1b[K\x1b[?7h" if on_terminal else f"{line}\n"
            print(shown, end="", file=sys.stderr, flush=True)
            due, drawn = time.monotonic() + (_QUIET_SECONDS if on_terminal else _LOG_SECONDS), stage

    try:
        yield show
    finally:
        if drawn:
            clear_progress()


def clear_progress() -> None:
    """Remove the line of progress from a terminal, before something else is printed."""
    if _on_terminal():
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _on_terminal() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def opened(name: str, settings: OpenOptions) -> AuditState:
    """Open a model while showing progress, and print any note on how it was found."""
    with watching() as progress:
        model = open_model(name, settings, progress)
    tell_how_found(model)
    return model


def opened_base(name: str | None, settings: OpenOptions) -> AuditState | None:
    """Open the model that --against names, if any, as `opened` does."""
    if name is None:
        return None
    with watching() as progress:
        base = open_base(name, settings, progress)
    tell_how_found(base)
    return base


def tell_how_found(model: AuditState) -> None:
    """Print how the model was found, as when a run's folder led to its last checkpoint."""
    for note in model.origin.location.notes:
        tell(note)
