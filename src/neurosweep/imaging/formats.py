"""Telling a file's format from its first bytes."""

from pathlib import Path
from typing import Literal

MGH = b"\0\0\0\1"
GZIP = b"\x1f\x8b"
_HEAD = 132
_NIFTI = tuple(size.to_bytes(4, order) for size in (348, 540) for order in ("little", "big"))
_PICTURES = (b"\xff\xd8\xff", b"\x89PNG", b"II*\0", b"MM\0*", b"II+\0", b"BM", b"RIFF")


def format_of(source: Path | bytes) -> Literal["dicom", "nifti", "zip", "picture"] | None:
    """`nifti` stands for all that nibabel reads: NIfTI, Analyze and FreeSurfer's MGH."""
    if isinstance(source, Path):
        with source.open("rb") as file:
            source = file.read(_HEAD)
    # An export without the preamble starts with a low-numbered element of group 2 or 8.
    if source[128:_HEAD] == b"DICM" or (source[:2] in (b"\2\0", b"\x08\0") and source[3:4] == b"\0"):
        return "dicom"
    if source.startswith((*_NIFTI, MGH, GZIP)):
        return "nifti"
    if source.startswith(b"PK\3\4"):
        return "zip"
    return "picture" if source.startswith(_PICTURES) else None
