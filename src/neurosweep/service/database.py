"""What the server remembers over a restart: numbers and random ids, never pixels, file names or scan ids."""

import sqlite3
import threading
from pathlib import Path
from typing import Any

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


class Database:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._connection = sqlite3.connect(path, timeout=1, isolation_level=None, check_same_thread=False)
        self._connection.executescript(_SCHEMA)
        self._lock = threading.Lock()

    def __call__(self, statement: str, *values: Any) -> list[Any]:
        with self._lock:
            return self._connection.execute(statement, values).fetchall()

    def close(self) -> None:
        with self._lock:
            self._connection.close()
