"""Where scans come from: a folder, a zip, a parquet file, or one file."""

import logging
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from neurosweep.cohort import selection
from neurosweep.cohort.items import Item, discover
from neurosweep.errors import UserError
from neurosweep.imaging import limits
from neurosweep.imaging.archives import list_files, unpack
from neurosweep.progress import progress


def copy_in(source: Path, target: Path) -> None:
    """Fill the new folder `target` with plain files. It appears whole or not at all."""
    files = _files(source)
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
                    copy = folder / file.relative_to(source if source.is_dir() else source.parent)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file, copy)
            if shards := [file for file in list_files(folder) if _is_parquet(file)]:
                from neurosweep.cohort.parquet import expand

                expand(shards, folder)
        except UserError as error:
            raise type(error)(f"{source} cannot be taken in: {error}.") from error
        except OSError as error:
            raise UserError(f"{source} cannot be copied: {error}.") from error
        folder.replace(target)


def is_packed(path: Path) -> bool:
    """Whether the scans have to be unpacked before they can be opened."""
    return _is_zip(path) or any(map(_is_parquet, _files(path)))


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The path itself, or a temporary folder with its content."""
    if not is_packed(path):
        yield path.absolute()
        return
    with tempfile.TemporaryDirectory() as scratch:
        copy_in(path, Path(scratch, path.stem))
        yield Path(scratch, path.stem)


@contextmanager
def find_items(path: Path, sequence: str | None = "T1") -> Iterator[list[Path]]:
    """The slice files and volumes under a path, one volume for each visit. Nothing is decoded."""
    with unpacked(path) as folder:
        yield [item.file for item in _unlabelled(folder, sequence)]


@contextmanager
def find_scans(path: Path, sequence: str | None = "T1") -> Iterator[list[list[Path]]]:
    """The same items, grouped into scans by their names or their pixels. An unreadable file is a scan of its own."""
    with unpacked(path) as folder:
        items = _unlabelled(folder, sequence)
        if len(pictures := [item for item in items if not item.is_volume]) > 1:
            from neurosweep.cohort.subjects import assign_subjects

            assign_subjects(pictures)
        scans = defaultdict(list)
        for item in items:
            scans[item.scan or item.file].append(item.file)
        yield list(scans.values())


def _unlabelled(path: Path, sequence: str | None) -> list[Item]:
    from neurosweep.cohort.labels import label_from_folders

    if path.is_file():
        return [Item(path.name, path)]
    items, _ = discover(path)
    label_from_folders(items, ())
    # A lone volume of another sequence is passed on, for the model to refuse by name.
    if len(items) > 1:
        selection.drop_other_sequences(items, sequence)
        selection.one_scan_per_visit(items, None)
    kinds = defaultdict(list)
    for item in items:
        # Each unreadable file is named, since it is a scan that gets no answer.
        kind = item.left_out.partition(":")[0]
        kinds[item.path if kind == "unreadable" else kind].append(item)
    for first, *others in (group for kind, group in kinds.items() if kind):
        more = f", and {len(others):,} more of this kind" * bool(others)
        logging.getLogger(__name__).warning("Left out %s (%s)%s", first.path, first.left_out, more)
    if not selection.kept(items):
        raise UserError(
            f"{path} holds no {f'{sequence} ' if items and sequence else ''}picture, volume or DICOM series."
        )
    return selection.kept(items)


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise UserError(f"{path} does not exist. Give a folder of scans, a zip or a parquet file.")
    return list_files(path) if path.is_dir() else [path]


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"
