"""Where chosen tokens occur in a stream of passages and token ids."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

import numpy as np

from lmhead_tui.errors import LmheadError
from lmhead_tui.features.scan.prefilter import SEPARATOR, Prefilter
from lmhead_tui.reading.data import BadLines, Passage, as_utf8
from lmhead_tui.reading.records import Parts
from lmhead_tui.vocabulary.table import Vocabulary

if TYPE_CHECKING:
    from tokenizers import Tokenizer

# Enough to keep every core busy, in some tens of megabytes.
_BATCH_CHARACTERS = 1 << 18
_BATCH_TEXTS = 4096
_MOST_REMEMBERED = 1 << 16
_LONGEST_REMEMBERED = 128

_Hits = list[tuple[int, int]]
"""Each sought token of a span, with the offset in bytes at which it starts."""


@dataclass
class Occurrences:
    count: int = 0
    line_count: int = 0
    lines: list[int] = field(default_factory=list)
    """The first few, ascending."""
    last_line: int = 0

    def add(self, line: int, most_lines: int | None) -> None:
        """Count one occurrence, and keep its line if there is room."""
        self.count += 1
        if line != self.last_line:
            self.line_count, self.last_line = self.line_count + 1, line
            if most_lines is None or len(self.lines) < most_lines:
                self.lines.append(line)


class Finder:
    """Finds what tokenising everything would find, and tokenises only a few words."""

    def __init__(self, encoder: "Tokenizer", vocabulary: Vocabulary, wanted: Set[int]) -> None:
        self._encoder, self._wanted, self._rows = encoder, wanted, len(vocabulary)
        self._prefilter = prefilter = Prefilter(encoder, vocabulary, wanted)
        self._remembered: dict[bytes, _Hits] = {}
        self._tokens_before = self._tokens_after = 0
        if prefilter.has_seams:
            around = [prefilter.before, prefilter.before + prefilter.after]
            one, both = map(len, encoder.encode_batch(around, add_special_tokens=False))
            self._tokens_before, self._tokens_after = one, both - one

    def find(
        self, items: Iterable[Passage | Parts], most_lines: int | None
    ) -> tuple[dict[int, Occurrences], BadLines]:
        """Return where each sought token occurs, and the lines with ids past the model's last."""
        by_token: dict[int, Occurrences] = defaultdict(Occurrences)
        foreign = BadLines()
        for token_id, line in self._found(items, foreign):
            by_token[token_id].add(line, most_lines)
        return dict(by_token), foreign

    def _found(
        self, items: Iterable[Passage | Parts], foreign: BadLines
    ) -> Iterator[tuple[int, int]]:
        """(id, line) for each occurrence, in order."""
        texts: list[str] = []
        places: list[Passage | int] = []  # A whole string needs only its line.
        characters = 0
        for item in items:
            if isinstance(item, Passage):
                texts.append(item.text)
                places.append(item)
                characters += len(item.text)
            elif list not in {*map(type, item.parts)}:
                texts += cast(list[str], item.parts)
                places += item.lines
                characters += sum(map(len, item.parts))
            else:
                for part, line in zip(*item, strict=True):
                    if isinstance(part, str):
                        texts.append(part)
                        places.append(line)
                        characters += len(part)
                        continue
                    if max(part, default=0) >= self._rows:
                        foreign.add(line)
                    if among_ids := [*filter(self._wanted.__contains__, part)]:
                        yield from self._in_texts(texts, places)
                        yield from ((token_id, line) for token_id in among_ids)
                        texts, places, characters = [], [], 0
            if characters >= _BATCH_CHARACTERS or len(texts) >= _BATCH_TEXTS:
                yield from self._in_texts(texts, places)
                texts, places, characters = [], [], 0
        yield from self._in_texts(texts, places)

    def _in_texts(self, batch: list[str], places: list[Passage | int]) -> Iterator[tuple[int, int]]:
        if not batch:
            return
        try:
            texts = [*map(str.encode, batch)]
        except UnicodeEncodeError:
            texts = [*map(as_utf8, batch)]
        block = SEPARATOR.join([b"", *texts, b""])
        starts, ends = (one.tolist() for one in self._prefilter.spans(block))
        # A separator stays on a span that starts or ends its text, where tokens can differ.
        spans = [
            block[start - (block[start - 1] == SEPARATOR[0]) : end + (block[end] == SEPARATOR[0])]
            for start, end in zip(starts, ends, strict=True)
        ]
        hits = self._hits_in({*spans}, places[0] if isinstance(places[0], int) else places[0].line)
        found = [
            (token_id, start + offset)
            for start, span in zip(starts, spans, strict=True)
            for token_id, offset in hits[span]
        ]
        if not found:
            return
        ids, offsets = np.array(found).T
        text_starts = np.cumsum(np.array([0, *map(len, texts)]) + 1)
        owners = np.searchsorted(text_starts, offsets, "right") - 1
        touched, owner = np.unique(owners, return_inverse=True)
        facts = np.array([_in_bytes(places[i], *text_starts[i : i + 2]) for i in touched])
        core_start, core_end, line, in_one_line = facts[owner].T
        breaks = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
        line += (np.searchsorted(breaks, offsets) - np.searchsorted(breaks, core_start)) * (
            1 - in_one_line
        )
        own = (offsets >= core_start) & (offsets < core_end)
        yield from zip(ids[own].tolist(), line[own].tolist(), strict=True)

    def _hits_in(self, spans: set[bytes], line: int) -> dict[bytes, _Hits]:
        if len(self._remembered) > _MOST_REMEMBERED:
            self._remembered.clear()
        hits = {span: self._remembered[span] for span in spans if span in self._remembered}
        new = [span for span in spans if span not in hits]
        framed = [
            (
                "" if span.startswith(SEPARATOR) else self._prefilter.before,
                span.strip(SEPARATOR).decode(),
                "" if span.endswith(SEPARATOR) else self._prefilter.after,
            )
            for span in new
        ]
        try:
            encodings = self._encoder.encode_batch(
                [*map("".join, framed)], add_special_tokens=False
            )
        except Exception as error:  # The library raises nothing narrower.
            raise LmheadError(
                f"The tokenizer cannot encode the text in lines {line:,} and on: it lacks a "
                "character, and has no unknown token. Check that the file is meant for this model."
            ) from error
        for span, (before, text, after), encoding in zip(new, framed, encodings, strict=True):
            ids, hits[span] = encoding.ids, []
            if not self._wanted.isdisjoint(ids):
                own = slice(
                    self._tokens_before if before else 0, -self._tokens_after if after else None
                )
                done = size = 0
                for token_id, (start, _) in zip(ids[own], encoding.offsets[own], strict=True):
                    if token_id in self._wanted:
                        start = max(start - len(before), done)
                        done, size = start, size + len(text[done:start].encode())
                        hits[span].append((token_id, size))
            if len(span) <= _LONGEST_REMEMBERED:
                self._remembered[span] = hits[span]
        return hits


def _in_bytes(place: Passage | int, start: int, end: int) -> tuple[int, int, int, bool]:
    """Return a text's core start and end within its block, its line, and `in_one_line`."""
    if isinstance(place, int):
        return start, end, place, True
    text, core = place.text, place.core
    first, last = (start + len(as_utf8(text[:edge])) for edge in (core.start, core.stop))
    return first, last + (core.stop > len(text)), place.line, place.in_one_line
