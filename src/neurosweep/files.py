"""Writing files whole, reading ones that may be damaged, and naming content by its hash."""

import hashlib
import json
import os
import re
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from neurosweep.errors import UserError
from neurosweep.progress import log

T = TypeVar("T")
STATE = ".neurosweep"
"""The folder in a study for what neither git nor DVC keeps."""


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path, with the same suffix, that replaces `path` only once the block has finished."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}.partial.{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def readable(name: str | Path) -> str:
    """A file's name as text. Bytes that are not UTF-8, as in a Latin-1 name, become %XX."""
    text = os.fsencode(name).decode(errors="surrogateescape")
    return re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) & 255:X}", text)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read(path: Path, parse: Callable[[Path], T], remedy: str) -> T:
    """For a file that cannot be made again here: any damage becomes one message that names it."""
    try:
        return parse(path)
    except (PermissionError, MemoryError, ImportError):
        raise
    except Exception as error:  # On a damaged file, parsers raise nearly every built-in exception.
        raise UserError(f"{path} is {'damaged' if path.exists() else 'missing'}. {remedy}") from error


def read_or_set_aside(path: Path, parse: Callable[[Path], T]) -> T | None:
    """For a file that can be made again: None if it is missing or damaged. A damaged one is kept under another name."""
    try:
        return read(path, parse, "It is set aside and made again.")
    except UserError as error:
        with suppress(OSError):
            path.replace(path.with_name(f".{path.name}.damaged"))
            log.warning(error)
        return None


def state_folder(root: Path) -> Path:
    """A study's `STATE` or, where that cannot be written, a folder that lasts as long as this process."""
    writable = os.access(root / STATE if (root / STATE).exists() else root, os.W_OK)
    return root / STATE if writable else Path(_scratch(root).name)


@cache
def _scratch(root: Path) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="neurosweep-")


def digest(value: Any) -> str:
    """16 hex digits that name a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def identity(root: Path) -> str:
    """16 hex digits that tell a study's folder from any other: its copies, and one at the same path elsewhere."""
    if not (path := root / STATE / "id").exists():
        write_text(path, uuid.uuid4().hex)
    return digest([path.read_text(encoding="utf-8"), str(root)])
