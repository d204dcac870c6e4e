"""One head's review: in memory for drawing, on disk before any change shows, with undo."""

import json
import sqlite3
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from lmhead_tui.folders import data_folder
from lmhead_tui.review.database import Database
from lmhead_tui.review.decision import (
    Acceptance,
    Blur,
    Decision,
    Opinion,
    Proof,
    Signature,
    StandingDecision,
    StoredRun,
    VectorNote,
)
from lmhead_tui.wording import counted

_RECORDS = {
    "decisions": Decision,
    "blurs": Blur,
    "vector_notes": VectorNote,
    "standing": StandingDecision,
    "acceptances": Acceptance,
    "signatures": Signature,
    "proven_glitches": Proof,
    "proven_fine": Proof,
    "runs": StoredRun,
}
_COLUMNS = {
    table: [column.name for column in fields(record) if column.name != "standing"]
    for table, record in _RECORDS.items()
}


@dataclass(frozen=True)
class Change:
    """New records, one field a table. None removes a record."""

    decisions: Mapping[int, Decision | None] = field(default_factory=dict)
    blurs: Mapping[int, Blur | None] = field(default_factory=dict)
    vector_notes: Mapping[int, VectorNote | None] = field(default_factory=dict)
    standing: Mapping[str, StandingDecision | None] = field(default_factory=dict)
    acceptances: Mapping[str, Acceptance | None] = field(default_factory=dict)
    signatures: Mapping[str, Signature | None] = field(default_factory=dict)
    """The signatures, by `Signature.key`."""
    proven_glitches: Mapping[int, Proof | None] = field(default_factory=dict)
    proven_fine: Mapping[int, Proof | None] = field(default_factory=dict)
    """These are kept apart, since a token can be a glitch in some weights and fine in others."""
    runs: Mapping[str, StoredRun | None] = field(default_factory=dict)
    """The stored runs, by the hash of the model's files."""

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def describe(self) -> str:
        """Count what changes, as in "3 tokens, 1 standing decision"."""
        counts = {
            "token": len({*self.decisions, *self.blurs}),
            "vector note": len(self.vector_notes),
            "standing decision": len(self.standing),
            "accepted problem": len(self.acceptances),
            "signature": len(self.signatures),
            "verified token": len(self.proven_glitches) + len(self.proven_fine),
            "run": len(self.runs),
        }
        return ", ".join(counted(count, noun) for noun, count in counts.items() if count)


def reviews_folder() -> Path:
    """Return the folder that holds every review."""
    return data_folder() / "reviews"


def review_path(fingerprint: str) -> Path:
    """Return the path of the review of the head that has this hash."""
    return reviews_folder() / f"{fingerprint}.sqlite"


@dataclass(frozen=True)
class StoredReview:
    id: str
    """The first digits of its head's hash."""
    path: Path
    model: str = ""
    """The name under which it was last changed."""
    vocabulary: str = ""
    decisions: int = 0
    standing: int = 0
    accepted: int = 0
    proven_glitches: int = 0
    last_decided_at: str = ""
    error: str | None = None
    """Why it cannot be read."""

    @property
    def head_hash(self) -> str:
        """The hash of the reviewed head, which is the file's name."""
        return self.path.stem

    @property
    def has_content(self) -> bool:
        """Whether it holds any decision, accepted problem or verified glitch."""
        return any((self.decisions, self.standing, self.accepted, self.proven_glitches))


class Review:
    """One head's review. `identity`, the model's name and vocabulary, is saved with each write.

    With no `path`, it lives in memory only.
    """

    def __init__(self, path: Path | None, identity: Mapping[str, str] | None = None) -> None:
        self.path = path
        self.decisions: dict[int, Decision] = {}
        self.blurs: dict[int, Blur] = {}
        self.vector_notes: dict[int, VectorNote] = {}
        self.standing: dict[str, StandingDecision] = {}
        self.acceptances: dict[str, Acceptance] = {}
        self.signatures: dict[str, Signature] = {}
        self.proven_glitches: dict[int, Proof] = {}
        self.proven_fine: dict[int, Proof] = {}
        self.runs: dict[str, StoredRun] = {}
        self.about: dict[str, str] = {}
        self.generation = 0
        """A count of changes, by which results derived from the review know they are stale."""
        self._identity = identity or {}
        self._database = Database(path)
        self._seen_revision: int | None = None
        self._undo: list[tuple[Change, Change]] = []
        self._redo: list[tuple[Change, Change]] = []
        self.refresh()

    def refresh(self) -> bool:
        """Load what other processes have written, and return whether there was anything."""
        if self._database.revision() == self._seen_revision:
            return False
        with self._database.reading() as connection:
            return connection is not None and self._load_if_changed(connection)

    def apply(self, change: Change) -> None:
        """Store all of `change` or none of it, as one step of undo."""
        if change:
            self._undo.append(self._write(change, None))
            self._redo.clear()

    def record(self, change: Change) -> None:
        """Store results that nobody decided, such as those of verifying, with no step of undo."""
        if change:
            self._write(change, None)

    def undo(self) -> Change | None:
        """Take back this process's last step, and return what changed, or None if none is left."""
        return self._revert(self._undo, self._redo)

    def redo(self) -> Change | None:
        """Repeat the last step that was undone, and return what changed, or None."""
        return self._revert(self._redo, self._undo)

    def remember(self, name: str, value: str) -> None:
        """Keep a fact about the review itself, such as where the user stopped."""
        with self._database.writing() as connection:
            self._write_about(connection, {name: value})
        self.about[name] = value

    def _revert(
        self, steps: list[tuple[Change, Change]], opposite: list[tuple[Change, Change]]
    ) -> Change | None:
        if not steps:
            return None
        before, after = steps[-1]
        opposite.append(self._write(before, expected=after))
        steps.pop()
        return opposite[-1][1]

    def _write(self, change: Change, expected: Change | None) -> tuple[Change, Change]:
        """Store a change, and return its records before and after.

        A record that is no longer as `expected` was changed by someone else, and is left alone.
        """
        before: dict[str, Any] = {}
        after: dict[str, Any] = {}
        with self._database.writing() as connection:
            self._load_if_changed(connection)
            self._write_about(connection, {})
            for table in _RECORDS:
                held = getattr(self, table)
                after[table] = {
                    key: record
                    for key, record in getattr(change, table).items()
                    if expected is None or held.get(key) == getattr(expected, table)[key]
                }
                before[table] = {key: held.get(key) for key in after[table]}
                _store(connection, table, after[table])
        for table, records in after.items():
            if records:  # A new dict, so that other threads and derived results can tell.
                merged = getattr(self, table) | records
                setattr(self, table, {key: record for key, record in merged.items() if record})
        self.generation += 1
        return Change(**before), Change(**after)

    def _write_about(self, connection: sqlite3.Connection, facts: Mapping[str, str]) -> None:
        rows = {**self._identity, **facts}.items()
        connection.executemany("INSERT OR REPLACE INTO about VALUES (?, ?)", rows)

    def _load_if_changed(self, connection: sqlite3.Connection) -> bool:
        if (revision := self._database.revision()) == self._seen_revision:
            return False
        for table in _RECORDS:
            if (records := _load(connection, table)) != getattr(self, table):
                setattr(self, table, records)
        self.about = dict(connection.execute("SELECT name, value FROM about"))
        self._seen_revision = revision
        self.generation += 1
        return True


def _opinions(cell: str) -> tuple[Opinion, ...]:
    return () if cell == "[]" else tuple(Opinion(**one) for one in json.loads(cell))


_DECODERS: dict[str, Callable[[Any], object]] = {
    "bulk": bool,
    "hidden": bool,
    "in_words": bool,
    "shown": lambda cell: tuple(json.loads(cell)),
    "dissent": _opinions,
    "overrules": _opinions,
    "tokens": lambda cell: tuple(json.loads(cell)),
}


def _load(connection: sqlite3.Connection, table: str) -> dict[Any, object]:
    names = _COLUMNS[table]
    decoders = [(at, _DECODERS[name]) for at, name in enumerate(names) if name in _DECODERS]
    records = {}
    for key, *cells in connection.execute(f"SELECT id, {', '.join(names)} FROM {table}"):
        for at, decode in decoders:
            cells[at] = decode(cells[at])
        records[key] = _RECORDS[table](*cells)
    return records


def _store(connection: sqlite3.Connection, table: str, records: Mapping[Any, object]) -> None:
    names = _COLUMNS[table]
    connection.executemany(f"DELETE FROM {table} WHERE id = ?", [(key,) for key in records])
    connection.executemany(
        f"INSERT INTO {table} (id, {', '.join(names)}) VALUES (?{', ?' * len(names)})",
        [
            (key, *(_cell(getattr(record, name)) for name in names))
            for key, record in records.items()
            if record
        ],
    )


def _cell(value: object) -> object:
    if not isinstance(value, tuple):
        return value
    return json.dumps(value, default=vars) if value else "[]"
