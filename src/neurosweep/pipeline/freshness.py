"""Knowing, without loading MLflow, that the study's own store already mirrors its files."""

from pathlib import Path

from neurosweep.files import file_digest, read_json, write_json
from neurosweep.pipeline import layout as at
from neurosweep.tracking.store import database, is_local


def mark_published(root: Path, name: str) -> None:
    write_json(root / at.PUBLISHED, _state(root, name))


def is_published(root: Path, name: str) -> bool:
    """Never true for a server, which may have lost runs without our knowing."""
    return is_local(root) and (root / at.PUBLISHED).exists() and read_json(root / at.PUBLISHED) == _state(root, name)


def _state(root: Path, name: str) -> list[object]:
    store = database(root).stat().st_mtime_ns if is_local(root) and database(root).exists() else None
    files = (root / file for file in (at.SWEEP, at.REPORT, f"{at.BUNDLE}/bundle.json"))
    return [str(root), name, store, *(file.exists() and file_digest(file) for file in files)]
