"""Carrying files to and from nodes that do not see the study's folder, through a shared disk or an object store."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock
from pyarrow import fs

from neurosweep.errors import UserError
from neurosweep.files import atomic, file_digest
from neurosweep.training.record import CHECKPOINT, RECORD, Record

_DISK = fs.LocalFileSystem()


class Storage:
    """A cell is here as one archive, which is whole or absent, and only until the driver has collected it."""

    def __init__(self, uri: str, study: str) -> None:
        self.study = study
        self.names: dict[Path, str] = {}
        try:
            self.files, base = fs.FileSystem.from_uri(uri)
            self.base = f"{base.rstrip('/')}/{study}"
            self.files.create_dir(self.base)
        except (OSError, ValueError) as error:
            raise UserError(
                f"resources.storage must be an absolute path or a URI that can be written: {error}"
            ) from None

    def share(self, file: Path) -> None:
        """On the driver: make a file available to `fetch`."""
        if file not in self.names:
            self.names[file] = file_digest(file) + file.suffix
            if not self._holds(self.names[file]):
                self._upload(file, self.names[file])

    def fetch(self, file: Path) -> Path:
        """On a worker: this node's copy of a shared file."""
        copy = self.node_folder() / self.names[file]
        with FileLock(f"{copy}.lock"):
            if not copy.exists():
                with atomic(copy) as scratch:
                    fs.copy_files(f"{self.base}/{copy.name}", str(scratch), self.files, _DISK)
        return copy

    def node_folder(self) -> Path:
        import ray

        folder = Path(tempfile.gettempdir(), f"neurosweep-{self.study}-{ray.get_runtime_context().get_node_id()[:8]}")
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    def push(self, cell: Path) -> None:
        with tempfile.NamedTemporaryFile(dir=cell.parent, prefix=".", suffix=".partial.zip") as scratch:
            write_zip(Path(scratch.name), cell, cell.glob("[!.]*"))
            self._upload(Path(scratch.name), f"{cell.name}.zip")

    def pull(self, cell: Path) -> None:
        """Bring a cell's folder up to date. The record comes last, so it never promises a missing file."""
        if not self._holds(f"{cell.name}.zip") or Record.read(cell).state != "open":
            return
        with self.files.open_input_file(f"{self.base}/{cell.name}.zip") as stored, zipfile.ZipFile(stored) as archive:
            if CHECKPOINT not in archive.namelist():
                (cell / CHECKPOINT).unlink(missing_ok=True)
            for name in sorted(archive.namelist(), key=RECORD.__eq__):
                with atomic(cell / Path(name).name) as scratch, scratch.open("wb") as file:
                    shutil.copyfileobj(archive.open(name), file, 2**24)

    def collect(self, cells: Iterable[Path]) -> None:
        held = {info.base_name for info in self.files.get_file_info(fs.FileSelector(self.base))}
        for cell in cells:
            if f"{cell.name}.zip" in held:
                self.pull(cell)
                self.files.delete_file(f"{self.base}/{cell.name}.zip")

    def clear(self) -> None:
        self.files.delete_dir(self.base)

    def _holds(self, name: str) -> bool:
        return self.files.get_file_info(f"{self.base}/{name}").is_file

    def _upload(self, file: Path, name: str) -> None:
        # An object store shows an upload only once it is complete, and cannot rename.
        first = f".partial.{name}" if self.files.type_name == "local" else name
        fs.copy_files(str(file), f"{self.base}/{first}", _DISK, self.files)
        if first != name:
            self.files.move(f"{self.base}/{first}", f"{self.base}/{name}")


def write_zip(path: Path, root: Path, files: Iterable[Path]) -> None:
    with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
        for file in sorted(files):
            archive.write(file, file.relative_to(root))
