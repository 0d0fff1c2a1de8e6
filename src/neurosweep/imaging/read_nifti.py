"""NIfTI, Analyze and MGH files, brought to RAS orientation."""

import gzip
import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel import orientations

from neurosweep.errors import UserError
from neurosweep.files import read_json
from neurosweep.imaging import limits
from neurosweep.imaging.formats import GZIP, MGH
from neurosweep.imaging.image import Image
from neurosweep.imaging.intensity import self_scaled
from neurosweep.imaging.sequences import sequence_by_tags, sequence_of

# nibabel ignores Analyze's `orient` byte, which is all that the format says about orientation.
_ANALYZE_AXES = dict(enumerate(["LAS", "LSA", "ASL", "LPS", "LIA", "AIL"]))
_MILLIMETRES = {1: 1000, 3: 0.001}
_PLANES = ("sagittal", "coronal", "axial")
# As dcm2niix and BIDS write them.
_PHASE = re.compile(r"_(ph|real|imaginary)\.|_part-(phase|real|imag)_")
_ECHO = re.compile(r"_e(?:cho-)?(\d\d?)[_.]")
_LARGEST_HEADER = 50_000_000


def upright(values: np.ndarray, affine: np.ndarray, sequence: str | None) -> Image:
    """Reorder and flip the axes to the nearest of RAS, without resampling."""
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise UserError("its header gives no valid voxel size and orientation")
    turn = orientations.io_orientation(affine)
    turned = np.array(orientations.apply_orientation(values, turn), np.float32, order="C")
    np.nan_to_num(turned, copy=False, posinf=0, neginf=0)
    return Image(turned, affine @ orientations.inv_ornt_aff(turn, values.shape), sequence)


def read_nifti(source: Path | bytes, name: str) -> Image:
    """A volume or, from a file with one layer of voxels, a slice."""
    with _opened(source) as volume:
        header, shape = volume.header, _shape(volume)
        if header.get_data_dtype().kind not in "iuf":
            raise UserError("it holds colours or complex numbers, and grey values are needed")
        sequence = sequence_of_file(source) if isinstance(source, Path) else _sequence(Path(name).name, {})
        if not sequence and "descrip" in header:
            sequence = sequence_of(header["descrip"].item().decode("latin-1"))
        image = upright(volume.get_fdata(dtype=np.float32).reshape(shape), _affine(volume), sequence)
    # Turned as the slices that are cut from a volume.
    return image if min(shape) > 1 else replace(self_scaled(image.values.squeeze()[::-1, ::-1].T), sequence=sequence)


def slice_place(path: Path) -> tuple[str, float | None] | None:
    """For a file that holds one slice, its plane and position as far as the header tells. Otherwise None."""
    try:
        with _opened(path) as volume:
            if min(shape := _shape(volume)) > 1:
                return None
            affine = _affine(volume)
        axis = int(abs(affine[:3, shape.index(1)]).argmax())
    except Exception:  # Reading it will say what is wrong.
        return None
    # A file that was saved without its geometry looks like an axial slice through the origin.
    return ("", None) if axis == 2 and not affine[2, 3] else (_PLANES[axis], float(affine[axis, 3]))


def sequence_of_file(path: Path) -> str | None:
    """From the file's name, and from the JSON file that dcm2niix writes beside it."""
    try:
        return _sequence(path.name, read_json(path.with_name(path.name.removesuffix(".gz")).with_suffix(".json")))
    except (OSError, ValueError, TypeError, AttributeError):
        return _sequence(path.name, {})


def _sequence(name: str, sidecar: dict[str, Any]) -> str | None:
    said: dict[str, Any] = {"ImageType": ["PHASE"]} if _PHASE.search(name) else {}
    if echo := _ECHO.search(name):
        said["EchoNumber"] = echo[1]
    named = sequence_of(name, sidecar.get("SeriesDescription", ""), sidecar.get("ProtocolName", ""))
    return sequence_by_tags(named, (sidecar | said).get, milliseconds=1000)


@contextmanager
def _opened(source: Path | bytes) -> Iterator[Any]:
    """nibabel's image, of which only the header has been read."""
    if isinstance(source, Path) and source.name.lower().removesuffix(".gz").endswith((".hdr", ".img")):
        yield nibabel.load(source, mmap=False)
        return
    with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
        packed = file.read(2) == GZIP
        file.seek(0)
        stream = gzip.GzipFile(fileobj=file) if packed else file
        head = stream.read(540)
        kind = {b"n+1": nibabel.Nifti1Image}.get(head[344:347]) or {b"n+2": nibabel.Nifti2Image}.get(head[4:7])
        if kind:
            offset = kind.header_class(head[: kind.header_class.sizeof_hdr], check=False).get_data_offset()
            limits.check(offset, _LARGEST_HEADER, "bytes of header")
        elif head.startswith(MGH):
            kind = nibabel.MGHImage
            # Part of its header follows the voxels, so nibabel would unpack them all before giving the shape.
            limits.check(math.prod(np.frombuffer(head[4:20], ">u4").tolist()), limits.VOXELS, "voxels")
        else:
            raise UserError("it is not a whole NIfTI file. A .hdr needs its .img beside it, or saving as one .nii")
        stream.seek(0)
        yield kind.from_file_map(kind.make_file_map({"image": stream}), mmap=False)


def _shape(volume: Any) -> tuple[int, ...]:
    shape = tuple(map(int, volume.shape))
    limits.check(math.prod(shape), limits.VOXELS, "voxels")
    if sum(side > 1 for side in shape[:3]) < 2 or math.prod(shape[3:]) > 1:
        raise UserError(f"its shape is {'×'.join(map(str, shape))}, and one slice or volume is needed")
    return (*shape, 1)[:3]


def _affine(volume: Any) -> np.ndarray:
    header = volume.header
    if isinstance(header, nibabel.Nifti1Header):
        # The low three bits. nibabel's own reading fails when the others hold no valid unit of time.
        return np.diag([*[_MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1)] * 3, 1]) @ volume.affine
    if "orient" not in header or (axes := _ANALYZE_AXES.get(int.from_bytes(header["orient"].item()), "LAS")) == "LAS":
        return volume.affine
    matrix = np.zeros((3, 3))
    for column, (row, sign) in enumerate(orientations.axcodes2ornt(axes)):
        matrix[int(row), column] = sign * (*header.get_zooms(), 1)[column]
    return nibabel.affines.from_matvec(matrix, matrix @ (1 - np.array(_shape(volume))) / 2)
