"""Unpacking zip files, and listing a folder without its stray files."""

import os
import shutil
import zipfile
import zlib
from pathlib import Path, PureWindowsPath
from typing import IO

from neurosweep.errors import UserError
from neurosweep.imaging import limits
from neurosweep.progress import progress


def is_stray(name: str) -> bool:
    """Whether a file or folder is hidden, or was left by an operating system."""
    return name.startswith(".") or name.lower() in {"__macosx", "thumbs.db", "desktop.ini", "dicomdir"}


def list_files(folder: Path) -> list[Path]:
    """Every file below a folder, sorted. Links are followed, except those that lead back up the tree."""
    files: list[Path] = []
    for parent, folders, names in os.walk(folder, followlinks=True, onerror=_refuse):
        here = Path(parent)
        above = {path.resolve() for path in (here, *here.parents)} if folders else set()
        folders[:] = [name for name in folders if not is_stray(name) and (here / name).resolve() not in above]
        files += [here / name for name in names if not is_stray(name)]
    return sorted(files, key=str)


def _refuse(error: OSError) -> None:
    raise UserError(f"{error.filename} cannot be listed: {error.strerror}.")


def unpack(source: Path | IO[bytes], target: Path, limit: int) -> None:
    """Members become plain files below `target`. zipfile yields no more of a member than the size it declares."""
    target.mkdir(parents=True, exist_ok=True)
    try:
        with zipfile.ZipFile(source) as archive:
            members = archive.infolist()
            size = sum(member.file_size for member in members)
            limits.check(len(members), limits.MEMBERS, "members")
            limits.check(size, limit, "bytes when unpacked")
            limits.check(size, shutil.disk_usage(target).free, "bytes to unpack on a disk with less room")
            places = [_place(member.filename) for member in members]
            for member, parts in progress(list(zip(members, places, strict=True)), "Unpacking", unit="files"):
                if member.filename.endswith(("/", "\\")) or any(map(is_stray, parts)):
                    continue
                file = target.joinpath(*parts)
                file.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as packed, file.open("xb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
        raise UserError(f"the archive cannot be unpacked ({error})") from error


def _place(name: str) -> tuple[str, ...]:
    path = PureWindowsPath(name)  # splits on both kinds of slash
    if path.anchor or ".." in path.parts:
        raise UserError(f"its member {name!r} points outside the archive's folder")
    return path.parts
