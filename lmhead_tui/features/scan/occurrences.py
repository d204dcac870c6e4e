"""Where chosen tokens occur in a stream of passages."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from lmhead_tui.errors import LmheadError
from lmhead_tui.reading.corpus import Passage

if TYPE_CHECKING:
    from tokenizers import Tokenizer

# Enough to keep every core busy, in some tens of megabytes.
_BATCH_CHARACTERS = 1 << 19
_BATCH_PASSAGES = 4096


@dataclass
class Occurrences:
    count: int = 0
    line_count: int = 0
    lines: list[int] = field(default_factory=list)
    """The first few, ascending."""
    last_line: int = 0


def find_occurrences(
    encoder: "Tokenizer", passages: Iterable[Passage], wanted: Set[int], most_lines: int | None
) -> dict[int, Occurrences]:
    by_token: dict[int, Occurrences] = defaultdict(Occurrences)
    for batch in _batches(passages):
        for token_id, line in _found(encoder, batch, wanted):
            found = by_token[token_id]
            found.count += 1
            if line != found.last_line:
                found.line_count, found.last_line = found.line_count + 1, line
                if most_lines is None or len(found.lines) < most_lines:
                    found.lines.append(line)
    return dict(by_token)


def _batches(passages: Iterable[Passage]) -> Iterator[list[Passage]]:
    batch: list[Passage] = []
    characters = 0
    for passage in passages:
        batch.append(passage)
        characters += len(passage.text)
        if characters >= _BATCH_CHARACTERS or len(batch) == _BATCH_PASSAGES:
            yield batch
            batch, characters = [], 0
    yield batch


def _found(
    encoder: "Tokenizer", batch: list[Passage], wanted: Set[int]
) -> Iterator[tuple[int, int]]:
    """(id, line) for each occurrence, in order."""
    try:
        encodings = encoder.encode_batch([one.text for one in batch], add_special_tokens=False)
    except Exception as error:  # The library raises nothing narrower.
        raise LmheadError(
            f"The tokenizer cannot encode the text in lines {batch[0].line:,} and on: it lacks a "
            "character, and has no unknown token. Check that the file is meant for this model."
        ) from error
    for passage, encoding in zip(batch, encodings, strict=True):
        if not wanted.isdisjoint(ids := encoding.ids):
            for token_id, (start, _) in zip(ids, encoding.offsets, strict=True):
                if token_id in wanted and start in passage.core:
                    yield token_id, passage.line_of(start)
