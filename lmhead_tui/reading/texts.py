"""A file, a folder or a pattern as one running text, which can be read again and again."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent
from lmhead_tui.reading.data import DataFile, NotTextError, as_utf8, in_pieces
from lmhead_tui.reading.files import STANDARD_INPUT, File, blocks_of, files_named, path_of
from lmhead_tui.reading.records import Render

_BUILTIN = Path(__file__).with_name("builtin")
_BETWEEN_RECORDS = "\n\n"


@dataclass(frozen=True)
class ModelText:
    """How a model turns chats and token ids into text."""

    render: Render
    decode: Callable[[list[int]], str]


class Text:
    """A text that can be read many times. It is read once at first, for its length and digest."""

    def __init__(self, name: str, typed: File, model: ModelText | None, progress: Progress) -> None:
        self.name, self._model = name, model
        self._files = files_named(typed)
        self._is_one_file = self._files == [os.fspath(typed)]
        self._copy = None
        if self._is_one_file and (typed == STANDARD_INPUT or not path_of(typed).is_file()):
            # A pipe gives its bytes once. The copy is deleted with this object.
            self._copy = NamedTemporaryFile(prefix="lmhead-")  # noqa: SIM115
            self._copy.writelines(blocks_of(self._files[0], progress))
            self._copy.flush()
        self.warnings: list[str] = []
        digest, self.characters, blank = hashlib.sha256(), 0, True
        for piece in self._pieces(progress, self.warnings):
            digest.update(piece.encode())
            self.characters += len(piece)
            blank = blank and not piece.strip()
        if blank:
            raise LmheadError(
                f"{typed} is empty. Give a file with text, or none for the built-in text."
            )
        self.digest = digest.hexdigest()

    def passages(self, characters: int) -> Iterator[str]:
        """Yield all of the text, in pieces of that many characters."""
        return in_pieces(self._pieces(silent, []), characters)

    def _pieces(self, progress: Progress, warnings: list[str]) -> Iterator[str]:
        render, started = self._model.render if self._model else None, False
        copy = Path(self._copy.name) if self._copy else None
        for name in self._files:
            file = DataFile(name, render, main_text=True, copy=copy)
            try:
                parts = (
                    one for b in file.parts(progress) for one in zip(*b, strict=True) if one[0]
                )
                for count, (part, line) in enumerate(parts):
                    if started and (file.format != "text" or not count):
                        yield _BETWEEN_RECORDS
                    started = True
                    text = part if isinstance(part, str) else self._decoded(part, name, line)
                    yield as_utf8(text).decode()
            except NotTextError as error:
                if self._is_one_file:
                    raise
                warnings.append(error.warning)
            else:
                warnings += file.warnings()

    def _decoded(self, ids: list[int], name: str, line: int) -> str:
        try:
            if self._model is None:
                raise LmheadError("They cannot be read without the model.")
            return self._model.decode(ids)
        except LmheadError as error:
            raise LmheadError(f"Line {line:,} of {name} holds token ids. {error}") from None


def check_texts(
    files: Sequence[File], progress: Progress, model: ModelText | None = None
) -> list[Text]:
    """Open each file, folder or pattern once, or the built-in text if none is given."""
    if not files:
        paths = sorted(_BUILTIN.glob("*.txt"))
        return [Text(f"built-in {path.stem}", path, None, progress) for path in paths]
    distinct = list({os.path.realpath(path_of(one)): os.fspath(one) for one in files}.values())
    uses = Counter(Path(one).name for one in distinct)
    short = max(uses.values()) == 1 and "" not in uses
    return [Text(Path(one).name if short else one, one, model, progress) for one in distinct]
