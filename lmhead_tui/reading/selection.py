"""The data files that a user named, read one after another."""

import os
from collections.abc import Callable, Iterable

from lmhead_tui.errors import LmheadError
from lmhead_tui.reading.data import DataFile, NotTextError
from lmhead_tui.reading.files import File, files_named, path_of
from lmhead_tui.reading.records import Render


class FileSelection:
    """The named files, each once. A missing file is refused before any is read."""

    def __init__(self, files: Iterable[File]) -> None:
        self._typed = dict.fromkeys(os.fspath(one) for one in files)
        names = (name for typed in self._typed for name in files_named(typed))
        distinct: dict[str, str] = {}
        for name in names:
            distinct.setdefault(os.path.realpath(path_of(name)), name)
        if not distinct:
            raise LmheadError("No data file was given.")
        self._names = list(distinct.values())
        self.warnings: list[str] = []
        """What was skipped or read in part."""

    def read_each(self, read: Callable[[DataFile], None], render: Render | None = None) -> None:
        """Call `read` on each file. A file in a folder that holds no data is skipped.

        Finding nothing wrong in nothing would be a false all clear, so that is refused.
        """
        any_read = False
        for name in self._names:
            file = DataFile(name, render)
            try:
                read(file)
            except NotTextError as error:
                if name in self._typed or len(self._names) == 1:
                    raise
                self.warnings.append(error.warning)
            else:
                self.warnings += file.warnings()
                any_read |= not file.is_empty
        if not any_read:
            raise LmheadError(f"Nothing was read. {' '.join(self.warnings[:3])} Check the path.")
