"""Where each tensor lies in a weights file of any format."""

from lmhead_tui.checkpoint.formats import pickle_file, safetensors_file
from lmhead_tui.checkpoint.formats.layout import HeaderEntry
from lmhead_tui.checkpoint.formats.pickle_index import entry_in_file
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.progress import Progress


def list_entries(
    source: Source, file: str, file_format: str, progress: Progress
) -> dict[str, HeaderEntry]:
    """List where a file's tensors lie, or none if only torch can read it.

    Raise if it is damaged.
    """
    if file_format == "gguf":
        from lmhead_tui.checkpoint.formats.gguf_header import read_gguf_header

        return read_gguf_header(source, file, progress).tensors
    if file_format == "pickle":
        archived = pickle_file.archived_tensors(source, file, progress)
        return {name: entry_in_file(source, file, one, progress) for name, one in archived.items()}
    return safetensors_file.read_entries(source, file, progress)
