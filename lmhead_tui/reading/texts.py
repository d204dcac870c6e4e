"""Text files, read a passage at a time so that their length costs no memory. Free of torch."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress

_BUILTIN = Path(__file__).with_name("builtin")
_CHECKED_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Text:
    name: str
    path: Path
    characters: int
    digest: str


def check_texts(files: Sequence[str | os.PathLike[str]], progress: Progress) -> list[Text]:
    """Each file once, or the built-in text where there is none."""
    if not files:
        paths = sorted(_BUILTIN.glob("*.txt"))
        return [_check(f"built-in {path.stem}", path, progress) for path in paths]
    paths = list({os.path.realpath(os.path.expanduser(f)): Path(f) for f in files}.values())  # noqa: PTH111
    distinct = len({path.name for path in paths}) == len(paths)
    return [_check(path.name if distinct else str(path), path, progress) for path in paths]


def passages(path: Path, characters: int) -> Iterator[str]:
    """Line ends become \\n, so a file gives one result however it was saved."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            while passage := file.read(characters):
                if "\0" in passage:  # UTF-16 with no byte order mark decodes without an error.
                    raise UnicodeError
                yield passage
    except UnicodeError as error:
        raise LmheadError(f"{path} is not UTF-8 text. Save it as plain text in UTF-8.") from error
    except OSError as error:
        raise LmheadError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _check(name: str, typed: Path, progress: Progress) -> Text:
    path = Path(os.path.expanduser(typed))  # noqa: PTH111
    if os.path.isdir(path):  # noqa: PTH112
        raise LmheadError(f"{path} is a folder. Name the files in it, as in {path / '*.txt'}.")
    if os.path.exists(path) and not path.is_file():  # noqa: PTH110
        raise LmheadError(f"{path} is a pipe or a device, and text is read twice. Save it first.")
    digest, characters, blank = hashlib.sha256(), 0, True
    for passage in passages(path, _CHECKED_AT_ONCE):
        progress(f"Reading {name}", 0, 0)
        digest.update(passage.encode())
        characters += len(passage)
        blank = blank and passage.isspace()
    if blank:
        raise LmheadError(f"{path} is empty. Give a file with text, or none for the built-in text.")
    return Text(name, path, characters, digest.hexdigest())
