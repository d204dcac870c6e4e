"""Which of a folder's files make up the one set of weights to read."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from lmhead_tui.checkpoint import names
from lmhead_tui.checkpoint.formats.layout import OPENING_BYTES
from lmhead_tui.checkpoint.formats.ranks import refuse_one_rank
from lmhead_tui.checkpoint.formats.table import (
    FORMATS,
    READABLE,
    WEIGHT_SUFFIXES,
    format_by_content,
    format_by_name,
    is_weights,
)
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress

_USUAL_STEMS = ("model", "pytorch_model", "consolidated", "adapter_model")


@dataclass(frozen=True)
class Shards:
    format: str
    """A key of `FORMATS`."""
    files: tuple[str, ...]
    """The files that exist."""
    index: dict[str, str]
    """The file of each tensor; empty when there is no index, or it describes other files."""
    index_file: str | None


def find_shards(source: Source, progress: Progress) -> Shards:
    """Choose the set of weights to read, and raise if there is none or the choice is unclear."""
    sets: dict[str, list[str]] = {}
    for name in source.names:
        if is_weights(name) or name == source.chosen:
            sets.setdefault(names.set_of(name), []).append(name)
    if source.chosen and not source.chosen.endswith(names.INDEX_SUFFIX):
        files = sets[names.set_of(source.chosen)]
        whole = names.unsharded(source.chosen)
        indexed = _from_index(source, whole, progress) if whole != source.chosen else None
        if indexed and source.chosen in indexed.files:
            return indexed
        return Shards(_format(source, source.chosen, progress), tuple(files), {}, None)

    wholes = _preferred_sets(source, progress)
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
        if names.unsharded(files[0]) in wholes and is_weights(files[0])
    ]
    options = [files for files in options if not names.missing_shards(files)] or options
    if len(options) != 1:
        raise _ambiguous_or_absent(source, [files[0] for files in options])
    return Shards(_format(source, options[0][0], progress), tuple(options[0]), {}, None)


def _preferred_sets(source: Source, progress: Progress) -> set[str]:
    """The unsharded names of the sets of weights that rank first."""
    if source.chosen:
        return {source.chosen.removesuffix(names.INDEX_SUFFIX)}
    present = {names.unsharded(name) for name in source.names if is_weights(name)}
    # An index may stand for files of any name, but one whose files are gone is ignored.
    indexed = {name.removesuffix(names.INDEX_SUFFIX) for name in source.names} - {*source.names}
    ranked = sorted(present.union(filter(is_weights, indexed)), key=_preference)
    for _, equals in groupby(ranked, _preference):
        if wholes := {w for w in equals if w in present or _from_index(source, w, progress)}:
            return wholes
    return set()


def _preference(whole: str) -> tuple[bool, bool, int, int]:
    stem, suffix = whole.rpartition(".")[0], names.suffix_of(whole)
    usual = stem in _USUAL_STEMS and suffix != ".gguf"
    return (
        stem == "adapter_model",
        not usual,
        WEIGHT_SUFFIXES.index(suffix),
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


def _format(source: Source, file: str, progress: Progress) -> str:
    refuse_one_rank(source, file)
    found = format_by_name(file)
    if not found or (source.is_here(file) and not FORMATS[found].suffix_decides):
        # Ollama's blobs have no extension, and a .bin can be anything.
        found = format_by_content(source.read(file, 0, OPENING_BYTES, progress)) or found
    if not found:
        raise LmheadError(
            f"{source.describe(file)} is not a {_either([one.title for one in READABLE])} file, "
            "or a tokenizer. Give the model's folder, or its weights file."
        )
    _refuse_unreadable(source.describe(file), found)
    return found


def _refuse_unreadable(label: str, found: str | None) -> None:
    if found and not (one := FORMATS[found]).reader:
        raise LmheadError(
            f"The weights in {label} are in the {one.title} format, which lmhead does not read. "
            f"{one.conversion}."
        )


def _either(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} or {words[-1]}"


def _ambiguous_or_absent(source: Source, firsts: list[str]) -> LmheadError:
    if firsts:
        refuse_one_rank(source, firsts[0])
        return LmheadError(
            f"{source.label} holds several sets of weights: {', '.join(firsts)}. "
            f"Name one, as in {source.describe(firsts[0])}."
        )
    # A training run keeps its checkpoints one folder down, and a Hub repo may do so too.
    below = next(filter(is_weights, source.names_below()), None)
    for name in (*source.names, *(() if below else source.names_below())):
        _refuse_unreadable(
            source.describe(posixpath.dirname(name)).rstrip("/"), format_by_name(name)
        )
    example = f", such as {source.describe(below)}" if below else ""
    return LmheadError(
        f"{source.label} holds no weights ({_either(WEIGHT_SUFFIXES)}). "
        f"Give the folder that holds them, or the path of a weights file{example}."
    )
