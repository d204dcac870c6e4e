"""One head's review: in memory for drawing, on disk before any change shows, with undo."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from lmhead_tui.errors import LmheadError
from lmhead_tui.folders import data_folder
from lmhead_tui.review.database import Database
from lmhead_tui.review.decision import Blur, Decision, VectorNote

_RECORDS = {"decisions": Decision, "blurs": Blur, "vector_notes": VectorNote}


@dataclass(frozen=True)
class Change:
    """New records by token id or vector index, one field a table. None removes a record."""

    decisions: Mapping[int, Decision | None] = field(default_factory=dict)
    blurs: Mapping[int, Blur | None] = field(default_factory=dict)
    vector_notes: Mapping[int, VectorNote | None] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return any(vars(self).values())


def reviews_folder() -> Path:
    return data_folder() / "reviews"


def review_path(fingerprint: str) -> Path:
    return reviews_folder() / f"{fingerprint}.sqlite"


@dataclass(frozen=True)
class StoredReview:
    path: Path
    model: str
    decisions: int
    last_decided_at: str


def stored_reviews(vocabulary: str) -> Iterator[StoredReview]:
    """Those with a decision, of the vocabulary with that fingerprint. Damaged ones are left out."""
    for path in sorted(reviews_folder().glob("*.sqlite")):
        row = None
        with suppress(LmheadError), Database(path).reading() as connection:
            about = dict(connection.execute("SELECT name, value FROM about")) if connection else {}
            if connection and about.get("vocabulary") == vocabulary:
                row = connection.execute(
                    "SELECT count(*), max(decided_at) FROM decisions"
                ).fetchone()
        if row and row[0]:
            yield StoredReview(path, about["model"], *row)


class Review:
    """`identity` (the model's name, its vocabulary's hash) is saved with every write.

    With no `path`, it lives in memory only.
    """

    def __init__(self, path: Path | None, identity: Mapping[str, str] | None = None) -> None:
        self.path = path
        self.decisions: dict[int, Decision] = {}
        self.blurs: dict[int, Blur] = {}
        self.vector_notes: dict[int, VectorNote] = {}
        self.about: dict[str, str] = {}
        self.generation = 0
        """Rises with every change, so that what is derived from the review knows when to redo."""
        self._identity = identity or {}
        self._database = Database(path)
        self._seen_version: int | None = None
        self._undo: list[tuple[Change, Change]] = []
        self._redo: list[tuple[Change, Change]] = []
        self.refresh()

    def refresh(self) -> bool:
        """Take in what other processes have decided. Says whether there was anything."""
        with self._database.reading() as connection:
            return connection is not None and self._load_if_changed(connection)

    def apply(self, change: Change) -> None:
        """All of `change` or none of it, as one step of undo."""
        if change:
            self._undo.append(self._write(change, None))
            self._redo.clear()

    def undo(self) -> Change | None:
        """Take back this process's last step. Gives what that changed, or None at the start."""
        return self._revert(self._undo, self._redo)

    def redo(self) -> Change | None:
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
        """Gives the records (before, after). Those no longer as `expected` are someone else's."""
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
        (version,) = connection.execute("PRAGMA data_version").fetchone()
        if version == self._seen_version:
            return False
        for table, record in _RECORDS.items():
            rows = connection.execute(f"SELECT id, {_columns(table)} FROM {table}")
            setattr(self, table, {row[0]: record(*row[1:]) for row in rows})
        self.decisions = {
            key: replace(stored, bulk=bool(stored.bulk), hidden=bool(stored.hidden))
            for key, stored in self.decisions.items()
        }
        self.about = dict(connection.execute("SELECT name, value FROM about"))
        self._seen_version = version
        self.generation += 1
        return True


def _columns(table: str) -> str:
    return ", ".join(column.name for column in fields(_RECORDS[table]))


def _store(connection: sqlite3.Connection, table: str, records: Mapping[int, object]) -> None:
    marks = ", ?" * len(fields(_RECORDS[table]))
    connection.executemany(f"DELETE FROM {table} WHERE id = ?", [(key,) for key in records])
    connection.executemany(
        f"INSERT INTO {table} (id, {_columns(table)}) VALUES (?{marks})",
        [(key, *vars(record).values()) for key, record in records.items() if record],
    )
