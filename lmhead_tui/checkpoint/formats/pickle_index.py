"""Where the tensors lie in a `torch.save` archive, so that one can be downloaded alone.

torch reads such a file only whole. Here every name that its pickle calls is answered by a stand-in
that merely records the arguments, so nothing is imported and no code of the file's can run.
"""

import io
import math
import pickle
import pickletools
import struct
import zipfile
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any, NamedTuple

from lmhead_tui.checkpoint.formats.layout import MAX_DIMENSIONS, ZIP_MAGIC, HeaderEntry
from lmhead_tui.checkpoint.formats.safetensors_file import DTYPES
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.progress import Progress

_MAX_READ_BYTES = 1 << 26
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # Magic, then the lengths of the name and the padding.
_STORAGES = {
    "DoubleStorage": "F64",
    "FloatStorage": "F32",
    "HalfStorage": "F16",
    "BFloat16Storage": "BF16",
    "LongStorage": "I64",
    "IntStorage": "I32",
    "ByteStorage": "U8",
    "BoolStorage": "BOOL",
}


class ArchivedTensor(NamedTuple):
    """A row-major tensor. Its entry counts from the start of its record's data."""

    entry: HeaderEntry
    record_offset: int


def read_index(source: Source, file: str, progress: Progress) -> object:
    """What was saved, with an ArchivedTensor for each tensor. Raises if any of it is unusual."""
    with zipfile.ZipFile(_Remote(source, file, progress)) as archive:
        records = {info.filename.partition("/")[2]: info for info in archive.infolist()}
        if any(info.compress_type != zipfile.ZIP_STORED for info in records.values()):
            raise ValueError("it is compressed")
        if "byteorder" in records and archive.read(records["byteorder"]) != b"little":
            raise ValueError("it is big-endian")
        data = archive.read(records["data.pkl"])
    # The unpickler sets memory aside for whatever length or memo slot it is told of.
    for opcode, argument, _ in pickletools.genops(data):
        if opcode.name.endswith("PUT") and int(argument or 0) > len(data):
            raise ValueError("it claims more objects than it has bytes")
    return _Describer(data, records).load()


def entry_in_file(
    source: Source, file: str, tensor: ArchivedTensor, progress: Progress
) -> HeaderEntry:
    """The tensor's entry, counted from the start of the file."""
    entry, offset = tensor
    header = source.read(file, offset, offset + _LOCAL_HEADER.size, progress)
    magic, *lengths = _LOCAL_HEADER.unpack(header.ljust(_LOCAL_HEADER.size))
    data = offset + _LOCAL_HEADER.size + sum(lengths)
    if magic != ZIP_MAGIC or data + entry.stop > source.size(file, progress):
        raise source.damaged(file, "has a damaged list of records")
    return HeaderEntry(entry.dtype, entry.shape, data + entry.start, data + entry.stop)


class _Describer(pickle.Unpickler):
    def __init__(self, data: bytes, records: dict[str, zipfile.ZipInfo]) -> None:
        super().__init__(io.BytesIO(data))
        self._records = records

    def find_class(self, module: str, name: str) -> Any:
        """Return a harmless stand-in for a name that tensors need, and refuse any other."""
        # Each function is a new one, since a pickle can set the attributes of what it is given.
        match module, name:
            case "collections", "OrderedDict":
                return lambda: OrderedDict()
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
            case "torch._utils", "_rebuild_tensor_v2":
                return lambda storage, first, shape, strides, *_: self._tensor(
                    storage, first, shape, strides
                )
            case "torch", _ if name in _STORAGES:
                return _STORAGES[name]
        raise pickle.UnpicklingError("it holds more than plain tensors")

    def persistent_load(self, storage: Any) -> Any:
        """Return a storage's description as it is, without loading its data."""
        return storage

    def _tensor(
        self, storage: Any, first: int, shape: tuple[int, ...], strides: tuple[int, ...]
    ) -> ArchivedTensor:
        _, dtype, key, *_ = storage
        if len(shape) > MAX_DIMENSIONS or any(type(n) is not int or n < 0 for n in (first, *shape)):
            raise ValueError("a shape is not valid")
        for axis, (length, stride) in enumerate(zip(shape, strides, strict=True)):
            if length > 1 and stride != math.prod(shape[axis + 1 :]):
                raise ValueError("a tensor is not row-major")
        record, size = self._records["data/" + key], DTYPES[dtype].itemsize
        entry = HeaderEntry(dtype, tuple(shape), first * size, (first + math.prod(shape)) * size)
        if entry.stop > record.file_size:
            raise ValueError("a tensor is larger than its record")
        return ArchivedTensor(entry, record.header_offset)


@dataclass
class _Remote:
    """As much of a file object as zipfile needs."""

    source: Source
    file: str
    progress: Progress
    position: int = 0

    def seekable(self) -> bool:
        """Return True, since any range can be read."""
        return True

    def tell(self) -> int:
        """Return the current position."""
        return self.position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Move to another position without reading, and return it."""
        size = self.source.size(self.file, self.progress)
        self.position = max(0, offset + (0, self.position, size)[whence])
        return self.position

    def read(self, count: int = -1) -> bytes:
        """Read `count` bytes or the rest of the file, and refuse more than an index needs."""
        if count < 0:
            count = self.source.size(self.file, self.progress) - self.position
        if count > _MAX_READ_BYTES:
            raise ValueError("its index is too long")
        data = self.source.read(self.file, self.position, self.position + count, self.progress)
        self.position += len(data)
        return data
