"""Put an export or a report where the user asked for it."""

import os
from pathlib import Path

from lmhead_tui.atomic import replacing
from lmhead_tui.errors import LmheadError


def check_destination(path: Path) -> Path:
    """Quick, so that a bad path is refused before any long work."""
    target = os.path.expanduser(path)  # noqa: PTH111
    # These never raise, unlike Path's.
    if os.path.exists(target) and not os.path.isfile(target):  # noqa: PTH110, PTH113
        raise LmheadError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    if not os.path.isdir(Path(target).parent):  # noqa: PTH112
        raise LmheadError(
            f"Cannot write {path}: there is no folder {path.parent}. Create it first."
        )
    return Path(target)


def save_text(path: Path, text: str, encoding: str = "utf-8") -> None:
    with replacing(check_destination(path)) as draft:
        draft.write_bytes(text.encode(encoding, "backslashreplace"))
