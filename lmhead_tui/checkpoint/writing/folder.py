"""Fill a folder so that it holds a whole checkpoint or nothing."""

import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from lmhead_tui.atomic import DRAFT_SUFFIX, unfinished
from lmhead_tui.errors import LmheadError


def check_vacant(folder: Path) -> None:
    """Raise unless the folder is new or empty, and can be written to."""
    with _writing(folder):
        target = folder.resolve()
        nearest = _nearest_existing(target)
        if not nearest.is_dir():
            raise LmheadError(f"{nearest} is a file. Give a new or empty folder.")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise LmheadError(f"You may not write to {nearest}. Give another folder.")
        if target.exists() and (held := set(target.iterdir()) - {_draft_of(target)}):
            raise LmheadError(
                f"{folder} is not empty: it holds {min(held).name}. Give a new or empty folder."
            )


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files become `folder`'s once the block ends without an error."""
    check_vacant(folder)
    target = folder.resolve()
    with _writing(folder), _drafting(target) as draft:
        yield draft
        for file in filter(Path.is_file, draft.rglob("*")):
            with file.open("rb") as written:
                os.fsync(written.fileno())
        check_vacant(folder)
        if target.exists():
            _move_files(draft, target)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.rename(target)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a temporary folder for a model that is only tried, or is on its way to another."""
    try:
        with unfinished(folder := Path(tempfile.mkdtemp(prefix="lmhead-")).resolve()):
            yield folder
    except OSError as error:
        raise LmheadError(
            f"Cannot write a temporary copy of the model: {error.strerror or error}. Set TMPDIR "
            "to a folder with more room."
        ) from error


def _draft_of(target: Path) -> Path:
    """Return the draft folder: on the target's disk, and the same each time, to be reused."""
    name = f".lmhead-{zlib.crc32(bytes(target)):08x}{DRAFT_SUFFIX}"
    return _nearest_existing(target) / name


@contextmanager
def _drafting(target: Path) -> Iterator[Path]:
    from filelock import FileLock, Timeout

    draft = _draft_of(target)
    draft.mkdir(exist_ok=True)
    try:
        held = FileLock(draft / "lock").acquire(blocking=False)
    except Timeout as error:
        raise LmheadError(
            f"Another lmhead process is writing {target}. Wait for it, or give another folder."
        ) from error
    with unfinished(draft), held:
        files = draft / "files"
        shutil.rmtree(files, ignore_errors=True)
        files.mkdir()
        yield files


def _move_files(draft: Path, target: Path) -> None:
    """Move the files one by one, since an existing folder may be a mount point or in use."""
    with ExitStack() as undo:
        # Nothing loads the folder until it has its config.
        for file in sorted(draft.iterdir(), key=lambda file: file.name == "config.json"):
            file.rename(target / file.name)
            undo.callback((target / file.name).rename, file)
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
