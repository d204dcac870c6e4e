"""The token ids and vocabulary sizes in a checkpoint's JSON settings."""

import copy
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lmhead_tui.checkpoint.writing.tokenizer import SAVED_PATHS
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.prune.numbering import JsonSlot, Numbering, id_slots

Settings = dict[str, Any]

_NAMES_IDS = re.compile(
    r"(\w+_)?token_(id|ids|index)|(bos|eos|pad|unk|mask)_(id|index)|(im|image|slice)_\w+_id"
    r"|force_words_ids|(lang|task)_to_id|(\w+_)?(newline|eoi|boi|eot|eod|eom|sep|cls|blank)_(id|ids)"
)
# Any other key of this form may or may not hold a token's id, and a guess could break the model.
_MAY_NAME_IDS = re.compile(r"\w+_ids?|(\w+_)?(token|vocab)_(offset|idx|start|end)(_\w+)?")
_OTHER_IDS = re.compile(
    r"(\w+_)?(layers?|blocks?|experts?|types?|positions?|device|gpu|run|job|model|label|speaker)"
    r"_(\w+_)?ids?|\w*to_id"
)
# Lists that only steer away from or towards tokens, and so lose the entries of removed ones.
_STEERS = ("suppress_tokens", "begin_suppress_tokens", "bad_words_ids", "sequence_bias")
_SIZES = ("vocab_size", "padded_vocab_size", "unpadded_vocab_size", "text_vocab_size")
_OTHER_SIZES = ("embedding_size", "vocab_size_per_layer_input")
# With these a model hashes ids or splits their range, so an id is more than a row's number.
_COMPUTES_WITH_IDS = ("vocab_offset", "vocabulary_map", "ngram_vocab_size_base")


@contextmanager
def understanding(file: str) -> Iterator[None]:
    """Turn a failure to read the token ids in `file` into an error that names it."""
    try:
        yield
    except (TypeError, LookupError) as error:
        raise LmheadError(
            f"{file} holds token ids in an unknown form. Save it again with transformers."
        ) from error


def named_ids(settings: Settings, rows: int) -> list[int]:
    """The ids that the settings cannot do without."""
    return [holder[key] for part in _sections(settings, rows) for holder, key in _places(part)]


def check_renumberable(file: str, settings: Settings, rows: int) -> None:
    for section in _sections(settings, rows):
        for key in filter(section.get, _COMPUTES_WITH_IDS):
            raise LmheadError(
                f"The model computes with its token ids ({key} in its config), so renumbering "
                "them would change its output. Ban tokens with `lmhead export` instead."
            )
        for key in filter(_is_unknown_id, section):
            # Pruning keeps 0 and a negative id as they are.
            if any(holder[at] > 0 for holder, at in id_slots(section, key)):
                raise LmheadError(
                    f"{key} in {file} looks like a token id, and lmhead does not know how the "
                    "model uses it, so it cannot be renumbered. If it is no token id, remove it "
                    "from a copy of the file. Otherwise ban tokens with `lmhead export` instead."
                )


def _is_unknown_id(key: str) -> bool:
    known = key in _STEERS or key == "forced_decoder_ids" or _NAMES_IDS.fullmatch(key)
    return bool(_MAY_NAME_IDS.fullmatch(key)) and not known and not _OTHER_IDS.fullmatch(key)


def renumbered(settings: Settings, numbering: Numbering) -> Settings:
    settings = copy.deepcopy(settings)
    for section in list(_sections(settings, numbering.rows)):
        numbering.renumber(_places(section))
        numbering.renumber((section, key) for key in _SIZES if type(section.get(key)) is int)
        for key in _OTHER_SIZES:
            if section.get(key) == numbering.rows:
                section[key] = numbering.new_rows
        for key in _STEERS:
            if isinstance(section.get(key), list):
                section[key] = _steering(section[key], key, numbering)
    return settings


def resized(settings: Settings, rows: int, new_rows: int) -> Settings:
    """Return the settings with the vocabulary grown at its end, which moves no id."""
    settings = copy.deepcopy(settings)
    for section in list(_sections(settings, rows)):
        section |= {key: new_rows for key in (*_SIZES, *_OTHER_SIZES) if section.get(key) == rows}
    return settings


def renumbered_tokenizer_config(settings: Settings, numbering: Numbering) -> Settings:
    settings = {k: v for k, v in renumbered(settings, numbering).items() if k not in SAVED_PATHS}
    if isinstance(added := settings.get("added_tokens_decoder"), dict):
        settings["added_tokens_decoder"] = {
            str(numbering.new(int(old))): token
            for old, token in added.items()
            if old.isdecimal() and int(old) not in numbering.removed
        }
    return settings


def _sections(settings: Settings, rows: int) -> Iterator[Settings]:
    """A section with another `vocab_size`, such as an audio codec's, has ids of its own."""
    yield settings
    for section in settings.values():
        if isinstance(section, dict) and section.get("vocab_size") in (None, rows):
            yield from _sections(section, rows)


def _places(section: Settings) -> Iterator[JsonSlot]:
    for key in filter(_NAMES_IDS.fullmatch, section):
        yield from id_slots(section, key)
    for position_and_id in section.get("forced_decoder_ids") or ():
        yield from id_slots(position_and_id, -1)


def _steering(entries: list[Any], key: str, numbering: Numbering) -> list[Any] | None:
    kept = []
    for index, entry in enumerate(entries):
        places = list(id_slots(entry, 0) if key == "sequence_bias" else id_slots(entries, index))
        if numbering.removed.isdisjoint(holder[at] for holder, at in places):
            numbering.renumber(places)
            kept.append(entries[index])
    return kept or None  # transformers refuses an empty list.
