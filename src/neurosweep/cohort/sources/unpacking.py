"""Bringing scans out of a folder, a zip or a parquet file."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from neurosweep.errors import UserError
from neurosweep.files import readable
from neurosweep.imaging import limits
from neurosweep.imaging.archives import list_files, unpack
from neurosweep.progress import progress


def copy_in(source: Path, target: Path) -> None:
    """Fill the new folder `target` with plain files whose names are UTF-8. It appears whole or not at all."""
    files = files_in(source)
    if target.resolve().is_relative_to(source.resolve()):
        raise UserError(f"{target} lies inside {source}, which would copy the data into itself. Choose another place.")
    if target.exists() and any(target.iterdir()):
        raise UserError(f"{target} already holds files. Choose an empty folder.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial", dir=target.parent) as scratch:
        folder = Path(scratch, "data")
        folder.mkdir()
        try:
            if _is_zip(source):
                unpack(source, folder, limits.COHORT_BYTES)
            else:
                for file in progress(files, "Copying", unit="files"):
                    copy = folder / readable(file.relative_to(source if source.is_dir() else source.parent))
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file, copy)
            if shards := [file for file in list_files(folder) if _is_parquet(file)]:
                from neurosweep.cohort.sources.parquet import expand

                expand(shards, folder)
        except UserError as error:
            raise type(error)(f"{source} cannot be taken in: {error}.") from error
        except OSError as error:
            raise UserError(f"{source} cannot be copied: {error}.") from error
        folder.replace(target)


def is_packed(path: Path) -> bool:
    """Whether the scans have to be unpacked before they can be opened."""
    return _is_zip(path) or any(map(_is_parquet, files_in(path)))


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The path itself, or a temporary folder with its content."""
    if not is_packed(path):
        yield path.absolute()
        return
    with tempfile.TemporaryDirectory() as scratch:
        copy_in(path, Path(scratch, path.stem))
        yield Path(scratch, path.stem)


def files_in(path: Path) -> list[Path]:
    if not path.exists():
        raise UserError(f"{path} does not exist. Give a folder of scans, a zip or a parquet file.")
    return list_files(path) if path.is_dir() else [path]


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"
