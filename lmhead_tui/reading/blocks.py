"""Cut a stream of text into blocks that hold whole records, and the limits on one record."""

from collections.abc import Callable, Iterable, Iterator

MAX_RECORD_CHARACTERS = 1 << 26
MAX_DEPTH = 100
TOO_LONG = f"is over {MAX_RECORD_CHARACTERS:,} characters long. Split it into shorter records"
TOO_DEEP = f"nests over {MAX_DEPTH} levels deep. Flatten it, or remove it"

_BLOCK = 1 << 18


class LimitError(Exception):
    """A record is past a limit. The message is the end of a sentence about the record's line."""

    def __init__(self, fault: str, line: int = 0) -> None:
        super().__init__(fault)
        self.line = line


def _end_of_lines(text: str) -> int:
    return text.rfind("\n") + 1


def text_blocks(
    pieces: Iterable[str], line: int = 1, end_of: Callable[[str], int] = _end_of_lines
) -> Iterator[tuple[str, int]]:
    """Yield blocks with the number of their first line. `end_of` says where one may end."""
    held: list[str] = []
    size, wanted = 0, _BLOCK
    for piece in pieces:
        held.append(piece)
        if (size := size + len(piece)) >= wanted:
            text = "".join(held)
            if end := end_of(text):
                yield text[:end], line
            elif size > MAX_RECORD_CHARACTERS:
                raise LimitError(TOO_LONG, line)
            held, size, line = [text[end:]], size - end, line + text.count("\n", 0, end)
            # Doubling keeps a long record from being searched many times.
            wanted = max(_BLOCK, min(2 * size, MAX_RECORD_CHARACTERS + 1))
    if size:
        yield "".join(held), line
