"""The review's SQLite file. One that is damaged, foreign or newer is never written to."""

import json
import os
import re
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from lmhead_tui.atomic import replacing
from lmhead_tui.errors import LmheadError

_APPLICATION_ID = int.from_bytes(b"lmhd")
_BUSY_SECONDS = 10
_FAULTS_OF_THE_DISK = re.compile("SQLITE_(CANTOPEN|FULL|IOERR|PERM|READONLY)")
_FORMAT_1 = (
    "CREATE TABLE about (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """CREATE TABLE decisions (
        id INTEGER PRIMARY KEY, token BLOB NOT NULL,
        verdict TEXT NOT NULL CHECK (verdict IN ('flagged', 'dismissed')),
        category TEXT, note TEXT, root_cause TEXT CHECK (root_cause IN ('A', 'B', 'C', 'D')),
        bulk INTEGER NOT NULL, hidden INTEGER NOT NULL,
        reviewer TEXT NOT NULL, decided_at TEXT NOT NULL)""",
    "CREATE TABLE blurs (id INTEGER PRIMARY KEY, token BLOB NOT NULL, category TEXT)",
    """CREATE TABLE vector_notes (
        id INTEGER PRIMARY KEY, note TEXT NOT NULL,
        reviewer TEXT NOT NULL, noted_at TEXT NOT NULL)""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
)
_FORMAT_2 = (
    "ALTER TABLE decisions ADD COLUMN dissent TEXT NOT NULL DEFAULT '[]'",
    "ALTER TABLE decisions ADD COLUMN overrules TEXT NOT NULL DEFAULT '[]'",
    """CREATE TABLE standing (
        id TEXT PRIMARY KEY, filter TEXT NOT NULL,
        verdict TEXT NOT NULL CHECK (verdict IN ('flagged', 'dismissed')),
        note TEXT NOT NULL, category TEXT, root_cause TEXT,
        reviewer TEXT NOT NULL, decided_at TEXT NOT NULL,
        dissent TEXT NOT NULL, overrules TEXT NOT NULL)""",
    """CREATE TABLE acceptances (
        id TEXT PRIMARY KEY, rule TEXT NOT NULL, tokens TEXT NOT NULL, head_hash TEXT NOT NULL,
        reason TEXT NOT NULL, reviewer TEXT NOT NULL, accepted_at TEXT NOT NULL,
        severity TEXT NOT NULL)""",
    """CREATE TABLE signatures (
        id TEXT PRIMARY KEY, head_hash TEXT NOT NULL, review_hash TEXT NOT NULL,
        statement TEXT NOT NULL, reviewer TEXT NOT NULL, signed_at TEXT NOT NULL)""",
    *(
        f"""CREATE TABLE {table} (
            id INTEGER PRIMARY KEY, token BLOB NOT NULL,
            probability REAL NOT NULL, weights_hash TEXT NOT NULL)"""
        for table in ("proven_glitches", "proven_fine")
    ),
)
_FORMAT_3 = (
    *(
        f"ALTER TABLE {table} ADD COLUMN files_hash TEXT NOT NULL DEFAULT ''"
        for table in ("signatures", "acceptances")
    ),
    *(
        f"ALTER TABLE {table} ADD COLUMN in_words INTEGER NOT NULL DEFAULT 0"
        for table in ("proven_glitches", "proven_fine")
    ),
    "ALTER TABLE standing ADD COLUMN shown TEXT NOT NULL DEFAULT '[]'",
    """CREATE TABLE runs (
        id TEXT PRIMARY KEY, files_hash TEXT NOT NULL,
        result TEXT NOT NULL, ran_at TEXT NOT NULL)""",
)
_MIGRATIONS = (_FORMAT_1, _FORMAT_2, _FORMAT_3)
"""The steps from each format to the next. Never edit one that has been released."""
SCHEMA_VERSION = len(_MIGRATIONS)


class Database:
    """A review's file, created by the first write. It uses no WAL, since home is often on NFS."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.RLock()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection | None]:
        """Open one consistent view in the current format, or yield None if there is no file.

        An older file is migrated in memory, so that reading it needs no writable disk.
        """
        if not self._exists():
            yield None
            return
        with self._transaction("BEGIN") as connection:
            if (version := self._version(connection)) == SCHEMA_VERSION:
                yield connection
                return
            with closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
                connection.backup(copy)
                _migrate(copy, version)
                yield copy

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Open one transaction, which is on disk when the block ends. It migrates an older file."""
        with self._transaction("BEGIN IMMEDIATE") as connection:
            _migrate(connection, self._version(connection))
            yield connection

    def revision(self) -> int | None:
        """Return a number that changes when another process writes, or None with no file."""
        if not self._exists():
            return None
        with self._explaining(), self._lock:
            return int(self._connect().execute("PRAGMA data_version").fetchone()[0])

    def _exists(self) -> bool:
        return self._connection is not None or bool(self.path and os.path.lexists(self.path))

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._explaining(), self._lock, self._connect() as connection:
            connection.execute(begin)
            yield connection

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.DatabaseError, json.JSONDecodeError) as error:
            raise self._explained(error) from error

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            if self.path and not self.path.exists():
                _create(self.path)
            connection = sqlite3.connect(
                self.path or ":memory:",
                timeout=_BUSY_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
            weakref.finalize(self, connection.close)
            if self.path is None:
                _migrate(connection, 0)
            elif connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise self._damaged("its pages fail SQLite's check")
            self._connection = connection
        return self._connection

    def _version(self, connection: sqlite3.Connection) -> int:
        (application,) = connection.execute("PRAGMA application_id").fetchone()
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if application != _APPLICATION_ID or version < 1:
            has_tables = connection.execute("SELECT 1 FROM sqlite_master").fetchone()
            raise self._damaged("it is not an lmhead review" if has_tables else "it is empty")
        if version > SCHEMA_VERSION:
            raise LmheadError(
                f"The review at {self.path} is from a newer lmhead (format {version}; this one "
                f"reads {SCHEMA_VERSION}). It was left as it is. Upgrade lmhead to open it."
            )
        return int(version)

    def _explained(self, error: Exception) -> LmheadError:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith("SQLITE_BUSY"):
            remedy = "Close the other program that is using it, and try again."
        elif code == "SQLITE_READONLY_DBMOVED":
            remedy = "The file was moved or replaced while it was open. Open the model again."
        elif isinstance(error, OSError) or _FAULTS_OF_THE_DISK.match(code):
            remedy = "Check its permissions and the disk's space, or set LMHEAD_DATA_DIR."
        else:
            # Only SQLite's own messages are quoted: Python's can hold a cell's text.
            return self._damaged(str(error) if code else "it holds text that cannot be read")
        return LmheadError(
            f"Cannot use the review at {self.path}: {error}. Nothing was changed. {remedy}"
        )

    def _damaged(self, cause: str) -> LmheadError:
        return LmheadError(
            f"The review at {self.path} is damaged ({cause}). It was left as it is. "
            "Restore it from a backup, or move it aside to start a new one."
        )


def _migrate(connection: sqlite3.Connection, version: int) -> None:
    for number, statements in enumerate(_MIGRATIONS[version:], version + 1):
        for statement in (*statements, f"PRAGMA user_version = {number}"):
            connection.execute(statement)


def _create(path: Path) -> None:
    """Create the file with all its tables at once, so that an empty file is a damaged one."""
    from filelock import FileLock  # It loads asyncio, which reading a review never needs.

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.parent / ".lock"), closing(sqlite3.connect(":memory:")) as empty:
        if not path.exists():
            _migrate(empty, 0)
            with replacing(path) as draft:
                draft.write_bytes(empty.serialize())
