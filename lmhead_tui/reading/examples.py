"""The training examples of data sets: all of them or, from a large one, an even sample."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress
from lmhead_tui.reading.data import DataFile, as_utf8
from lmhead_tui.reading.files import File
from lmhead_tui.reading.records import (
    ANSWER_FIELDS,
    KNOWN_FIELDS,
    PROMPT_FIELDS,
    TEXT_FIELDS,
    Chat,
    Parts,
    Records,
    chats_in,
    is_chat,
    is_id_field,
    is_numbers,
    unpacked,
)
from lmhead_tui.reading.selection import FileSelection

MOST_EXAMPLES = 2000
IGNORED_LABEL = -100
_MOST_CHARACTERS = 1 << 23
_MASKS = ("assistant_masks", "assistant_mask", "completion_mask", "loss_mask")


class Completion(NamedTuple):
    """A prompt and its answer, as strings. Plain text has no prompt."""

    prompt: str
    answer: str


class Tokenised(NamedTuple):
    ids: list[int]
    trained: list[bool] | None
    """Which ids count in the loss, or None if the data does not say."""


class Stored(NamedTuple):
    """One example as its file holds it."""

    content: Chat | Completion | Tokenised
    place: str
    """Where it is, as in "line 3 of train.jsonl"."""


@dataclass(frozen=True)
class Sample:
    examples: list[Stored]
    total: int
    """How many examples the files hold."""
    warnings: list[str]


def sample_examples(files: Iterable[File], progress: Progress) -> Sample:
    """Read the files once, and return the same examples each time."""
    selection, sampler = FileSelection(files), _EvenSampler()

    def read(file: DataFile) -> None:
        before = sampler.seen
        for record, line in _records_of(file, progress):
            sampler.offer((record, file, line))
        file.is_empty = sampler.seen == before

    selection.read_each(read)
    kept = sampler.kept
    step = 1 + sum(len(str(record)) for record, _, _ in kept) // _MOST_CHARACTERS
    found = [(_example(record), file.place(line)) for record, file, line in kept[::step]]
    if not (examples := [Stored(content, place) for content, place in found if content]):
        raise LmheadError(
            f"No example was found at {found[0][1]} or after it. Give each record a field "
            "messages, text or input_ids, or the fields prompt and completion."
        )
    if unread := [place for content, place in found if not content]:
        selection.warnings.append(
            f"No chat, text or token ids were found in {len(unread):,} of the {len(found):,} "
            f"records that were looked at. The first is at {unread[0]}."
        )
    whole = len(found) == sampler.seen
    return Sample(examples, len(examples) if whole else sampler.seen, selection.warnings)


class _EvenSampler:
    """Keeps one item from each of many equal stretches of a stream of unknown length.

    The item is drawn with a fixed seed. Every nth one could miss a source that was interleaved.
    """

    def __init__(self) -> None:
        self.kept: list[tuple[Any, DataFile, int]] = []
        self.seen, self._stretch, self._random = 0, 1, random.Random(0)

    def offer(self, item: tuple[Any, DataFile, int]) -> None:
        """Count an item, and perhaps keep it."""
        if offset := self.seen % self._stretch:
            if self._random.random() * (offset + 1) < 1:
                self.kept[-1] = item
        else:
            if len(self.kept) == MOST_EXAMPLES:
                pairs = zip(self.kept[::2], self.kept[1::2], strict=True)
                self.kept, self._stretch = [*map(self._random.choice, pairs)], 2 * self._stretch
            self.kept.append(item)
        self.seen += 1


def _records_of(file: DataFile, progress: Progress) -> Iterator[tuple[object, int]]:
    """Yield each record with its line. A piece of plain text, or a line of ids, is a record too."""
    row: list[int] = []
    row_line = 0
    for batch in file.batches(progress):
        if isinstance(batch, Records):
            for value, line in zip(batch.values, batch.lines, strict=True):
                # What is not JSON comes as a string, and is no example.
                if not (file.unparsed.count and isinstance(value, str)):
                    yield from ((one, line) for one in _unwrapped(value))
            continue
        assert isinstance(batch, Parts)
        for part, line in zip(*batch, strict=True):
            if row and (line != row_line or len(row) > 1 << 16):
                yield row, row_line
                row = []
            if isinstance(part, list):  # A long line of ids comes in several parts.
                row, row_line = row + part, line
            elif part.strip():
                yield part, line
    if row:
        yield row, row_line


def _unwrapped(value: object) -> Iterator[object]:
    """Yield the records in a value, which may be a list of them or an object around that list."""
    if isinstance(value, dict):
        lists = [one for one in value.values() if isinstance(one, list) and one]
        if KNOWN_FIELDS.isdisjoint(value) and lists:
            if inner := [one for one in lists if isinstance(one[0], dict) and not is_chat(one)]:
                yield from (record for one in inner for record in _unwrapped(one))
                return
            if len(value) == 1 and isinstance(lists[0][0], str):  # The title above a table.
                return
        yield value
    elif isinstance(value, list) and not (is_chat(value) or is_numbers(value)):
        yield from (record for one in value for record in _unwrapped(one))
    elif isinstance(value, list) or (isinstance(value, str) and value.strip()):
        yield value


def _example(record: Any) -> Chat | Completion | Tokenised | None:
    if not isinstance(record, dict):
        field = "text" if isinstance(record, str) else "messages" if is_chat(record) else "tokens"
        record = {field: record}
    record = unpacked({key.lower(): one for key, one in record.items() if "rejected" not in key})
    if key := next((k for k in ("input_ids", *record) if _holds_ids(record, k)), None):
        return tokenised(record[key], record)
    if chats := chats_in(record):
        return next(iter(chats.values()))
    strings = {key: as_utf8(one).decode() for key, one in record.items() if isinstance(one, str)}
    texts, prompts, answers = (
        [strings[key] for key in fields if strings.get(key)]
        for fields in (TEXT_FIELDS, PROMPT_FIELDS, ANSWER_FIELDS)
    )
    if prompts and answers and ("completion" in strings or not texts):
        return Completion("\n".join(prompts), answers[0])
    return Completion("", (texts or answers)[0]) if texts or answers else None


def _holds_ids(record: dict[str, Any], key: str) -> bool:
    return is_id_field(key) and isinstance(record.get(key), list) and is_numbers(record[key])


def tokenised(ids: Sequence[int | None], fields: dict[str, Any]) -> Tokenised:
    """Return ids without their padding, and what the labels or masks among `fields` train."""
    lists = {k: v for k, v in fields.items() if isinstance(v, list) and len(v) == len(ids)}
    masks = [lists[key] for key in _MASKS if key in lists]
    if "labels" in lists:
        masks = [[label != IGNORED_LABEL for label in lists["labels"]]]
    attended = lists.get("attention_mask", [1] * len(ids))
    # A label counts in the loss even where the attention mask hides its token.
    kept = [
        at
        for at, one in enumerate(ids)
        if one is not None and (attended[at] or ("labels" in lists and masks[0][at]))
    ]
    trained = [all(mask[at] for mask in masks) for at in kept] if masks else None
    return Tokenised([ids[at] or 0 for at in kept], trained)
