"""Reading a slice or a volume from a file, a folder or bytes. The format is told from the content."""

import hashlib
import io
import tempfile
from pathlib import Path

import numpy as np

from neurosweep.errors import UserError
from neurosweep.imaging import limits
from neurosweep.imaging.archives import unpack
from neurosweep.imaging.formats import format_of
from neurosweep.imaging.image import Image
from neurosweep.imaging.read_picture import read_picture


def read_image(source: Path | bytes, name: str = "", sequence: str | None = "T1") -> Image:
    """Read a picture, a NIfTI, Analyze or MGH file, or a DICOM series (its folder, a zip, or one of its files).

    `sequence` chooses among the series of an exam that has several.
    """
    try:
        return decode(source, name, sequence)
    except UserError as error:
        where = name or (source if isinstance(source, Path) else "The image")
        raise type(error)(f"{where} cannot be read: {error}.") from error


def decode(source: Path | bytes, name: str = "", sequence: str | None = "T1") -> Image:
    """As `read_image`, with errors that give the cause alone."""
    try:
        image = _dispatch(source, name, sequence)
    except UserError:
        raise
    except Exception as error:  # on a damaged file, the decoders raise nearly every built-in exception
        cause = getattr(error, "strerror", None) or str(error).strip().rpartition("\n")[2]
        raise UserError(f"it is missing, damaged or cut short ({cause})") from error
    if not image.values.size:
        raise UserError("it has no pixels")
    return image


def _dispatch(source: Path | bytes, name: str, sequence: str | None) -> Image:
    if isinstance(source, Path) and source.is_dir():
        kind: str | None = "dicom"
    elif isinstance(source, Path) and source.name.lower().endswith((".img", ".img.gz")):
        kind = format_of(source) if format_of(source) == "dicom" else "nifti"
    else:
        kind = format_of(source)
    stream = source if isinstance(source, Path) else io.BytesIO(source)
    if kind == "picture":
        return read_picture(stream)
    if kind == "nifti":
        from neurosweep.imaging.read_nifti import read_nifti

        return read_nifti(source, name)
    if kind is None:
        raise UserError("it is not a JPEG, PNG, TIFF, BMP, WebP, NIfTI, Analyze, MGH or DICOM file, or a zip of DICOM")

    from neurosweep.imaging.read_dicom import read_dicom

    if kind == "dicom" and isinstance(source, Path):
        return read_dicom(source, sequence)
    with tempfile.TemporaryDirectory() as scratch:
        if kind == "dicom" and isinstance(source, bytes):
            Path(scratch, "upload.dcm").write_bytes(source)
        else:
            unpack(stream, Path(scratch), limits.SCAN_BYTES)
        return read_dicom(Path(scratch), sequence)


def content_digest(image: Image) -> str:
    """16 hex digits that name the decoded values, whatever file they came in."""
    digest = hashlib.sha256(str(image.values.shape).encode())
    digest.update(np.ascontiguousarray(image.content, "<f4").data)
    return digest.hexdigest()[:16]
