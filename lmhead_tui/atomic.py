"""Write a file so that a reader sees all of it or none."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lmhead_tui.errors import LmheadError

DRAFT_SUFFIX = ".draft"
_unfinished: list[Path] = []


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft path that takes `path`'s place once the block ends without an error."""
    target = path.resolve()  # Write through a link rather than over it.
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}{DRAFT_SUFFIX}")
    try:
        draft.touch(exist_ok=False)
        with unfinished(draft):
            yield draft
            with draft.open("rb") as written:
                os.fsync(written.fileno())
            draft.replace(target)
    except OSError as error:
        raise LmheadError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def unfinished(draft: Path) -> Iterator[None]:
    """Remove a draft file or folder when the block ends, or when `discard_drafts` is called."""
    _unfinished.append(draft)
    try:
        yield
    finally:
        _remove(draft)
        _unfinished.remove(draft)


def discard_drafts() -> None:
    """Remove the drafts that any thread is writing, before a process ends without unwinding."""
    for draft in _unfinished.copy():
        _remove(draft)


def _remove(draft: Path) -> None:
    shutil.rmtree(draft, ignore_errors=True)
    with suppress(OSError):
        draft.unlink()
