"""Knowing, without loading MLflow, that the study's own store already mirrors its files."""

from pathlib import Path

from neurosweep.files import file_digest, read_json, read_or_set_aside, write_json
from neurosweep.tracking.store import ARTIFACTS, database, is_local, size_of
from neurosweep.workspace import paths


def mark_published(root: Path, name: str) -> None:
    """Remember that the store mirrors the files as they are now."""
    write_json(root / paths.PUBLISHED, _state(root, name))


def is_published(root: Path, name: str) -> bool:
    """Never true for a server, which may have lost runs without our knowing."""
    return is_local(root) and read_or_set_aside(root / paths.PUBLISHED, read_json) == _state(root, name)


def _state(root: Path, name: str) -> list[object]:
    store = database(root).stat().st_mtime_ns if is_local(root) and database(root).exists() else None
    files = (root / file for file in (paths.SWEEP, paths.REPORT, f"{paths.BUNDLE}/bundle.json"))
    return [str(root), name, store, size_of(root / ARTIFACTS), *(file.exists() and file_digest(file) for file in files)]
