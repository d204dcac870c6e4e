"""Write a file so that a reader sees all of it or none."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lmhead_tui.errors import LmheadError

DRAFT_SUFFIX = ".draft"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft path that takes `path`'s place once the block ends without an error."""
    target = path.resolve()  # Write through a link rather than over it.
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}{DRAFT_SUFFIX}")
    try:
        draft.touch(exist_ok=False)
        try:
            yield draft
            with draft.open("rb") as written:
                os.fsync(written.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise LmheadError(f"Cannot write {path}: {error.strerror or error}.") from error
