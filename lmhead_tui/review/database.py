"""The review's SQLite file. One that is damaged, foreign or newer is never written to."""

import os
import re
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lmhead_tui.errors import LmheadError

SCHEMA_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"lmhd")
_BUSY_SECONDS = 10
_FAULTS_OF_THE_DISK = re.compile("SQLITE_(CANTOPEN|FULL|IOERR|PERM|READONLY)")
_SCHEMA = (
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
    f"PRAGMA user_version = {SCHEMA_VERSION}",
)


class Database:
    """The file appears with the first write. It uses no WAL, since home folders are often NFS."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.RLock()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection | None]:
        """One consistent view, or None while nothing has been written."""
        if self._connection is None and not (self.path and os.path.lexists(self.path)):
            yield None
            return
        with self._transaction("BEGIN") as connection:
            yield connection if self._has_schema(connection) else None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, on disk by the time the block ends."""
        with self._transaction("BEGIN IMMEDIATE") as connection:
            if not self._has_schema(connection):
                for statement in _SCHEMA:
                    connection.execute(statement)
            yield connection

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._connect() as connection:
                connection.execute(begin)
                yield connection
        except (OSError, sqlite3.DatabaseError) as error:
            raise self._explained(error) from error

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            if self.path:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            connection = sqlite3.connect(
                self.path or ":memory:",
                timeout=_BUSY_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
            weakref.finalize(self, connection.close)
            if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise self._damaged("its pages fail SQLite's check")
            self._connection = connection
        return self._connection

    def _has_schema(self, connection: sqlite3.Connection) -> bool:
        (application,) = connection.execute("PRAGMA application_id").fetchone()
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if application == _APPLICATION_ID and version > SCHEMA_VERSION:
            raise LmheadError(
                f"The review at {self.path} is from a newer lmhead (format {version}; this one "
                f"reads {SCHEMA_VERSION}). It was left as it is. Upgrade lmhead to open it."
            )
        if (application, version) == (_APPLICATION_ID, SCHEMA_VERSION):
            return True
        if connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise self._damaged("it is not an lmhead review")
        return False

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
            return self._damaged(str(error) if code else "it holds text that is not UTF-8")
        return LmheadError(
            f"Cannot use the review at {self.path}: {error}. Nothing was changed. {remedy}"
        )

    def _damaged(self, cause: str) -> LmheadError:
        return LmheadError(
            f"The review at {self.path} is damaged ({cause}). It was left as it is. "
            "Restore it from a backup, or move it aside to start a new one."
        )
