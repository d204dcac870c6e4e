"""Fill a folder so that it holds a whole checkpoint or nothing."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from lmhead_tui.atomic import DRAFT_SUFFIX
from lmhead_tui.errors import LmheadError


def check_vacant(folder: Path) -> None:
    with _writing(folder):
        nearest = _nearest_existing(folder.resolve())
        if not nearest.is_dir():
            raise LmheadError(f"{nearest} is a file. Give a new or empty folder.")
        if folder.exists() and (held := next(folder.iterdir(), None)):
            raise LmheadError(
                f"{folder} is not empty: it holds {held.name}. Give a new or empty folder."
            )


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Yield a draft folder, whose files become `folder`'s once the block ends without an error."""
    check_vacant(folder)
    target = folder.resolve()
    home = _nearest_existing(target)
    draft = home / f".{target.name}.{secrets.token_hex(4)}{DRAFT_SUFFIX}"
    with _writing(folder):
        try:
            draft.mkdir()
            yield draft
            for file in draft.iterdir():
                with file.open("rb") as written:
                    os.fsync(written.fileno())
            if home == target:
                _move_up(draft)
            else:
                target.parent.mkdir(parents=True, exist_ok=True)
                draft.rename(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _move_up(draft: Path) -> None:
    """A folder that exists may be a mount point or a shell's own, so it is not replaced."""
    if list(draft.parent.iterdir()) != [draft]:
        raise LmheadError(f"Something else has written to {draft.parent}. Give another folder.")
    with ExitStack() as undo:
        # Nothing loads the folder until it has its config.
        for file in sorted(draft.iterdir(), key=lambda file: file.name == "config.json"):
            undo.callback((draft.parent / file.name).unlink, missing_ok=True)
            file.rename(draft.parent / file.name)
        undo.pop_all()


def _nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if each.exists())


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LmheadError(
            f"Cannot write {folder}: {error.strerror or error}. Nothing was left there; give "
            "another folder."
        ) from error
