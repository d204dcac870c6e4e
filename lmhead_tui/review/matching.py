"""Find the tokens that a listing's entries name in one vocabulary."""

from collections.abc import Iterable
from functools import cached_property

from lmhead_tui.reading.tables import BadRowError
from lmhead_tui.review.hashes import token_hash, vocabulary_hash
from lmhead_tui.review.listing import ListedToken
from lmhead_tui.review.spellings import readings
from lmhead_tui.vocabulary.table import Vocabulary, token_text


def match_entries(
    entries: Iterable[ListedToken], vocabulary: Vocabulary
) -> tuple[dict[int, ListedToken], list[ListedToken]]:
    """The entry for each token id, and the entries whose token the vocabulary lacks."""
    index = _Index(vocabulary)
    matched: dict[int, ListedToken] = {}
    unmatched = []
    for entry in entries:
        ids = index.ids_of(entry)
        if not ids:
            unmatched.append(entry)
        for token_id in ids:
            matched[token_id] = _preferred(matched.get(token_id, entry), entry, token_id)
    return matched, unmatched


def _preferred(first: ListedToken, second: ListedToken, token_id: int) -> ListedToken:
    if first.hash and second.hash and first.id != second.id:
        # Two tokens of the other vocabulary have the same bytes. A flag is the safer one to keep.
        return max(first, second, key=lambda one: (one.id == token_id, one.verdict == "flagged"))
    for name in ("verdict", "category", "note", "root_cause"):
        if len({getattr(first, name) or None, getattr(second, name) or None}) > 1:
            raise BadRowError(
                second.place,
                f"it gives the token of {first.place} another {name}. Remove one of the two",
            )
    return first


class _Index:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._hash = vocabulary_hash(vocabulary)

    @cached_property
    def _ids_by_hash(self) -> dict[str, list[int]]:
        return {token_hash(token): ids for token, ids in self._vocabulary.ids_by_bytes.items()}

    def ids_of(self, entry: ListedToken) -> list[int]:
        """Return the ids that an entry names. A hash beats text, which a spreadsheet may change."""
        if entry.hash:
            return self._by_hash(entry, entry.hash)
        if entry.id is not None and entry.vocabulary_hash in (None, self._hash):
            return [self._checked_id(entry, entry.id)]
        if entry.text:
            known = self._vocabulary.ids_by_bytes
            return next(filter(None, map(known.get, readings(entry.text))), [])
        raise BadRowError(
            entry.place,
            "its id belongs to another vocabulary. Import that model's review file, or use "
            "--from, which both match tokens by their bytes",
        )

    def _by_hash(self, entry: ListedToken, wanted: str) -> list[int]:
        if entry.id is not None and entry.id < len(self._vocabulary):
            if token_hash(self._vocabulary.bytes_of(entry.id)) == wanted:
                return [entry.id]
            if entry.vocabulary_hash == self._hash:
                raise BadRowError(
                    entry.place,
                    f"its hash is not that of token {entry.id}. If you changed the id, empty the "
                    "row's hash, bytes and text",
                )
        return self._ids_by_hash.get(wanted, [])

    def _checked_id(self, entry: ListedToken, token_id: int) -> int:
        if token_id >= len(self._vocabulary):
            last = len(self._vocabulary) - 1
            raise BadRowError(entry.place, f"id {token_id} is past the model's last id, {last}")
        # A spreadsheet may have trimmed the text or changed its case.
        own = self._vocabulary.text_of(token_id).strip().casefold()
        if entry.text and all(
            token_text(reading).strip().casefold() != own for reading in readings(entry.text)
        ):
            raise BadRowError(
                entry.place,
                f"its text is not that of token {token_id}. Remove either the ids or the text",
            )
        return token_id
