"""Which of a folder's files make up the one set of weights to read."""

from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from lmhead_tui.checkpoint import names
from lmhead_tui.checkpoint.formats.layout import OPENING_BYTES, ZIP_MAGIC
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress

Format = Literal["safetensors", "pickle", "gguf"]

_USUAL_STEMS = ("model", "pytorch_model", "consolidated", "adapter_model")


@dataclass(frozen=True)
class Shards:
    format: Format
    files: tuple[str, ...]
    """The files that exist."""
    index: dict[str, str]
    """The file of each tensor; empty when there is no index, or it describes other files."""
    index_file: str | None


def find_shards(source: Source, progress: Progress) -> Shards:
    sets: dict[str, list[str]] = {}
    for name in source.names:
        if names.is_weights(name) or name == source.chosen:
            sets.setdefault(names.set_of(name), []).append(name)
    if source.chosen and not source.chosen.endswith(names.INDEX_SUFFIX):
        files = sets[names.set_of(source.chosen)]
        whole = names.unsharded(source.chosen)
        indexed = _from_index(source, whole, progress) if whole != source.chosen else None
        if indexed and source.chosen in indexed.files:
            return indexed
        return Shards(_format(source, source.chosen, progress), tuple(files), {}, None)

    wholes = _best_wholes(source, progress)
    if len(wholes) == 1:
        (whole,) = wholes
        # As in transformers, one whole file comes before shards of the same name.
        single = whole in source.names and not source.chosen
        if not single and (indexed := _from_index(source, whole, progress)):
            return indexed
        sets = {whole: sets[whole]} if single else sets
    options = [
        files
        for files in sets.values()
        if names.unsharded(files[0]) in wholes and names.is_weights(files[0])
    ]
    options = [files for files in options if not names.missing_shards(files)] or options
    if len(options) != 1:
        raise _no_one_set(source, [files[0] for files in options])
    return Shards(_format(source, options[0][0], progress), tuple(options[0]), {}, None)


def _best_wholes(source: Source, progress: Progress) -> set[str]:
    """The unsharded names of the sets of weights that rank first."""
    if source.chosen:
        return {source.chosen.removesuffix(names.INDEX_SUFFIX)}
    present = {names.unsharded(name) for name in source.names if names.is_weights(name)}
    # An index may stand for files of any name, but one whose files are gone stands for nothing.
    indexed = {name.removesuffix(names.INDEX_SUFFIX) for name in source.names} - {*source.names}
    ranked = sorted(present.union(filter(names.is_weights, indexed)), key=_rank)
    for _, equals in groupby(ranked, _rank):
        if wholes := {w for w in equals if w in present or _from_index(source, w, progress)}:
            return wholes
    return set()


def _rank(whole: str) -> tuple[bool, bool, int, int]:
    stem, suffix = whole.rpartition(".")[0], names.suffix_of(whole)
    usual = stem in _USUAL_STEMS and suffix != ".gguf"
    return (
        stem == "adapter_model",
        not usual,
        names.WEIGHT_SUFFIXES.index(suffix),
        _USUAL_STEMS.index(stem) if usual else 0,
    )


def _from_index(source: Source, whole: str, progress: Progress) -> Shards | None:
    index_file = whole + names.INDEX_SUFFIX
    weight_map = source.json(index_file, progress).get("weight_map")
    if not isinstance(weight_map, dict):
        return None
    index = {tensor: str(file).removeprefix("./") for tensor, file in weight_map.items()}
    # Only names from the listing are ever opened, so an index cannot lead out of the folder.
    sets = {names.set_of(file) for file in set(index.values()).intersection(source.names)}
    files = [file for file in source.names if names.set_of(file) in sets]
    if not files:
        return None
    return Shards(_format(source, files[0], progress), tuple(files), index, index_file)


def _format(source: Source, file: str, progress: Progress) -> Format:
    suffix = names.suffix_of(file)
    if suffix == ".gguf":
        return "gguf"
    if suffix == ".safetensors":
        return "safetensors"
    if suffix in names.PICKLE_SUFFIXES and not source.is_here(file):
        return "pickle"
    opening = source.read(file, 0, OPENING_BYTES, progress)
    if opening.startswith(b"GGUF"):  # Ollama's blobs have no extension.
        return "gguf"
    if opening[8:10] == b'{"':
        return "safetensors"
    if suffix in names.PICKLE_SUFFIXES or opening.startswith(ZIP_MAGIC):
        return "pickle"
    raise LmheadError(
        f"{source.describe(file)} is not a safetensors, PyTorch or GGUF file. "
        "Give the model's folder, or its weights file."
    )


def _no_one_set(source: Source, firsts: list[str]) -> LmheadError:
    if firsts:
        return LmheadError(
            f"{source.label} holds several sets of weights: {', '.join(firsts)}. "
            f"Name one, as in {source.describe(firsts[0])}."
        )
    # A training run keeps its checkpoints one folder down, and a Hub repo may do so too.
    below = next(filter(names.is_weights, source.names_below()), None)
    example = f", such as {source.describe(below)}" if below else ""
    return LmheadError(
        f"{source.label} holds no weights (.safetensors, .bin, .pt, .pth or .gguf). "
        f"Give the folder that holds them, or the path of a weights file{example}."
    )
