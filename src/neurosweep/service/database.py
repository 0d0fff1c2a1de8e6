"""What the server remembers over a restart: numbers and random ids, never pixels, file names or scan ids."""

import sqlite3
import threading
from pathlib import Path
from typing import Any

from neurosweep.files import read_or_set_aside

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS predictions (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE, time REAL, model TEXT, lone INTEGER, predicted TEXT, label TEXT
);
CREATE INDEX IF NOT EXISTS labelled ON predictions (model, lone, label, predicted) WHERE label IS NOT NULL;
CREATE TABLE IF NOT EXISTS scans (
    number INTEGER PRIMARY KEY AUTOINCREMENT, model TEXT, due REAL, signals TEXT,
    UNIQUE (model, signals)
);
CREATE TABLE IF NOT EXISTS watch (one INTEGER PRIMARY KEY, status TEXT);
"""


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=1, isolation_level=None, check_same_thread=False)
    try:
        return connection.executescript(_SCHEMA).connection
    except sqlite3.OperationalError as error:  # Locked or full, which is no damage.
        raise PermissionError(f"{path} cannot be opened: {error}") from error


class Database:
    """Calling it runs one statement. Threads take turns."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._connection = read_or_set_aside(path, _connect) or _connect(path)
        self._lock = threading.Lock()

    def __call__(self, statement: str, *values: Any) -> list[Any]:
        with self._lock:
            return self._connection.execute(statement, values).fetchall()

    def close(self) -> None:
        with self._lock:
            self._connection.close()
