"""Write a changed copy of a set of safetensors weights, one shard after another."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from lmhead_tui.checkpoint import names
from lmhead_tui.checkpoint.formats.safetensors_file import list_tensors, read_header
from lmhead_tui.checkpoint.formats.shards import Shards, find_shards
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.checkpoint.stored import StoredTensor
from lmhead_tui.checkpoint.writing.files import write_json
from lmhead_tui.checkpoint.writing.shard import EditedTensor, copy_shard
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress

_OTHER_FORMATS = {
    "pickle": "PyTorch's pickle format. Load the model with transformers, save it with "
    "save_pretrained, and {verb} that folder",
    "gguf": "GGUF. Instead, {verb} the model that it was made from, and convert the result",
}


@dataclass(frozen=True, eq=False)
class WritableWeights:
    source: Source
    shards: Shards
    tensors: dict[str, StoredTensor]


def open_writable(source: Source, verb: str, progress: Progress) -> WritableWeights:
    """List the weights, or raise if they cannot be rewritten.

    `verb` is the job, such as "prune".
    """
    shards = find_shards(source, progress)
    if shards.format != "safetensors":
        raise LmheadError(
            f"Only safetensors weights can be written, and those of {source.label} are in "
            f"{_OTHER_FORMATS[shards.format].format(verb=verb)}."
        )
    if shards.files[0].startswith("adapter_model"):
        raise LmheadError(
            f"{source.label} is an adapter. Give -o FOLDER to merge it into its base, and to "
            f"{verb} the result."
        )
    tensors: dict[str, StoredTensor] = {}
    for done, file in enumerate(shards.files):
        progress("Reading headers", done, len(shards.files))
        tensors |= list_tensors(source, file, progress)
    absent = {shards.index[name] for name in shards.index.keys() - tensors} - set(shards.files)
    if missing := len(absent) or names.missing_shards(shards.files):
        raise LmheadError(
            f"{source.label} lacks {missing} of its shards, and lmhead needs them all to {verb} "
            "it. Download or copy the rest."
        )
    return WritableWeights(source, shards, tensors)


def write_weights(
    weights: WritableWeights,
    edits: Mapping[str, EditedTensor],
    folder: Path,
    progress: Progress,
    link: bool = False,
) -> None:
    """Write every shard anew, with the edits.

    An untouched shard is copied too. Through a link, a later write to the copy would change the
    source, which may be a blob in the Hub's cache. So `link` is only for a temporary folder.
    """
    shards = weights.shards
    paths = {file: weights.source.whole(file, progress) for file in shards.files}
    done, total = 0, sum(path.stat().st_size for path in paths.values())

    def advance(size: int) -> None:
        nonlocal done
        done += size
        progress("Writing the weights", done, total)

    for file, path in paths.items():
        held = read_header(path)
        if own := {name: edit for name, edit in edits.items() if edit.source in held}:
            copy_shard(path, folder / file, own, advance)
        elif link:
            (folder / file).symlink_to(path.resolve())
        else:
            shutil.copyfile(path, folder / file)
            advance(path.stat().st_size)
    if shards.index_file or len(paths) > 1:
        index_file = shards.index_file or names.unsharded(shards.files[0]) + names.INDEX_SUFFIX
        headers = {file: read_header(folder / file) for file in paths}
        size = sum(one.stop - one.start for header in headers.values() for one in header.values())
        weight_map = {name: file for file, header in headers.items() for name in header}
        write_json(
            folder / index_file, {"metadata": {"total_size": size}, "weight_map": weight_map}
        )
