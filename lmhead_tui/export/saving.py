"""Put an export or a report where the user asked for it."""

import os
from contextlib import suppress
from pathlib import Path

from lmhead_tui.atomic import replacing
from lmhead_tui.checkpoint.formats.table import is_weights
from lmhead_tui.checkpoint.names import is_companion, is_vocabulary
from lmhead_tui.errors import LmheadError
from lmhead_tui.review.store import reviews_folder


def check_destination(path: Path) -> Path:
    """Refuse a path that cannot or must not be written. Call it before any long work."""
    target = os.path.expanduser(path)  # noqa: PTH111
    # These never raise, unlike Path's.
    if os.path.exists(target) and not os.path.isfile(target):  # noqa: PTH110, PTH113
        raise LmheadError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    if not os.path.isdir(Path(target).parent):  # noqa: PTH112
        raise LmheadError(
            f"Cannot write {path}: there is no folder {path.parent}. Create it first."
        )
    resolved = Path(os.path.realpath(target))
    if _is_part_of_a_model(Path(target)) or _is_part_of_a_model(resolved):
        raise LmheadError(
            f"Cannot write {path}: that is one of a model's own files, and the model would break. "
            "Give another name or another folder."
        )
    if resolved.parent == Path(os.path.realpath(reviews_folder())):
        raise LmheadError(
            f"Cannot write {path}: lmhead keeps its reviews there. Name another folder."
        )
    return Path(target)


def save_text(path: Path, text: str, encoding: str = "utf-8") -> None:
    with replacing(check_destination(path)) as draft:
        draft.write_bytes(text.encode(encoding, "backslashreplace"))


def _is_part_of_a_model(path: Path) -> bool:
    """Tell whether a loader would read this path, even as a new generation_config.json."""
    name = path.name.lower()
    with suppress(OSError, ValueError):
        if is_weights(name) or is_companion(name) or (_is_model_text(name) and path.exists()):
            return any(
                is_weights(one.name) or is_vocabulary(one.name) for one in path.parent.iterdir()
            )
    return False


def _is_model_text(name: str) -> bool:
    return name == "readme.md" or name.endswith((".py", ".jinja"))
