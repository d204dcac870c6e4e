"""The tensors of one set of weights, with as few of its files opened as can be."""

from collections.abc import Callable
from contextlib import suppress

from lmhead_tui.checkpoint.formats.shards import Shards
from lmhead_tui.checkpoint.names import missing_shards
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.checkpoint.stored import StoredTensor
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress

ListTensors = Callable[[Source, str, Progress], dict[str, StoredTensor]]


class Weights:
    def __init__(
        self,
        source: Source,
        shards: Shards,
        list_tensors: ListTensors,
        progress: Progress,
        promised_files: int = 0,
    ) -> None:
        self._source, self._shards, self._list_tensors = source, shards, list_tensors
        self._opened: dict[str, dict[str, StoredTensor]] = {}
        self._file_of = dict(shards.index)
        self._replaced: dict[str, StoredTensor] = {}
        missing = max(missing_shards(shards.files), promised_files - len(shards.files))
        self.missing_files = 0 if shards.index else missing
        """How many files might hold tensors that `names` lacks."""
        if not shards.index:
            self._scan(progress)

    @property
    def names(self) -> list[str]:
        """The name of each tensor."""
        return list(self._file_of | self._replaced)

    def replace(self, tensors: dict[str, StoredTensor]) -> None:
        """Let these tensors stand in for the stored ones of the same names, as an adapter's do."""
        self._replaced |= tensors

    def tensors(self, progress: Progress) -> dict[str, StoredTensor]:
        """Every tensor that the files hold, whatever the index says."""
        self._scan(progress)
        return {name: one for held in self._opened.values() for name, one in held.items()}

    def forget_if_absent(self, name: str, progress: Progress) -> None:
        """Drop a name that a stale index lists, once it is sure that no shard holds it."""
        if name in self._replaced:
            return
        file = self._file_of[name]
        complete = file in self._shards.files and not missing_shards(self._shards.files)
        if complete and name not in self._open(file, progress):
            self._scan(progress)
            if self._file_of[name] == file:
                del self._file_of[name]

    def tensor(self, name: str, progress: Progress) -> StoredTensor:
        """The tensor of one of the `names`. Only its own shard is opened, if the index is right."""
        if name in self._replaced:
            return self._replaced[name]
        file = self._file_of[name]
        held = self._open(file, progress) if file in self._shards.files else {}
        if name not in held or held.keys() - self._file_of.keys():
            self._scan(progress)  # The index is stale.
        holders = [file for file, tensors in self._opened.items() if name in tensors]
        if not holders:
            state = "does not hold it" if file in self._shards.files else "is missing"
            raise LmheadError(
                f"The index puts {name} in {self._source.describe(file)}, which {state}. "
                "Download or copy that file again."
            )
        if len(holders) > 1 and not self._shards.index:
            raise LmheadError(
                f"{name} is split or repeated across {', '.join(holders)}, as in a "
                "tensor-parallel checkpoint. Convert it to the Hugging Face format first."
            )
        return self._opened[file if file in holders else holders[0]][name]

    def look_beyond_index(self, progress: Progress) -> None:
        """Add what the shards on this disk hold and the index leaves out."""
        for file in filter(self._source.is_here, self._shards.files):
            with suppress(LmheadError):  # A damaged shard matters only once it is needed.
                self._file_of = dict.fromkeys(self._open(file, progress), file) | self._file_of

    def _scan(self, progress: Progress) -> None:
        for done, file in enumerate(self._shards.files):
            progress("Reading headers", done, len(self._shards.files))
            self._file_of |= dict.fromkeys(self._open(file, progress), file)

    def _open(self, file: str, progress: Progress) -> dict[str, StoredTensor]:
        if file not in self._opened:
            self._opened[file] = self._list_tensors(self._source, file, progress)
        return self._opened[file]
