"""The two places where neurosweep reaches into DVC. Each patch fails if DVC has renamed what it replaces."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from neurosweep.files import atomic


@contextmanager
def patched() -> Iterator[None]:
    """DVC would ignore Ctrl-C while a stage runs, and rewrite `dvc.lock` in place, so that a kill left half of it."""
    with mock.patch("dvc.stage.run.signal"), mock.patch("dvc.utils.serialize._common._dump_data", _dump_whole):
        yield


def _dump_whole(path: str, data: Any, dumper: Callable[..., None], fs: Any = None) -> None:
    with atomic(Path(path)) as scratch, scratch.open("w", encoding="utf-8") as file:
        dumper(data, file)
