"""NIfTI and Analyze volumes, brought to RAS orientation."""

import gzip
import io
import math
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel import orientations

from neurosweep.errors import UserError
from neurosweep.files import read_json
from neurosweep.imaging import limits
from neurosweep.imaging.image import Image
from neurosweep.imaging.sequences import sequence_of

# nibabel ignores Analyze's `orient` byte, which is all that the format says about orientation.
_ANALYZE_AXES = dict(enumerate(["LAS", "LSA", "ASL", "LPS", "LIA", "AIL"]))
_MILLIMETRES = {"meter": 1000, "micron": 0.001}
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
    if isinstance(source, Path) and source.name.lower().removesuffix(".gz").endswith((".hdr", ".img")):
        return _volume(nibabel.load(source, mmap=False), sequence_of_file(source))
    with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
        packed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        stream = gzip.GzipFile(fileobj=file) if packed else file
        head = stream.read(540)
        kind = {b"n+1": nibabel.Nifti1Image}.get(head[344:347]) or {b"n+2": nibabel.Nifti2Image}.get(head[4:7])
        if kind is None:
            raise UserError("it is not a whole NIfTI file. A .hdr needs its .img beside it, or saving as one .nii")
        offset = kind.header_class(head[: kind.header_class.sizeof_hdr], check=False).get_data_offset()
        limits.check(offset, _LARGEST_HEADER, "bytes of header")
        stream.seek(0)
        volume = kind.from_file_map(kind.make_file_map({"image": stream}), mmap=False)
        return _volume(volume, sequence_of_file(source) if isinstance(source, Path) else sequence_of(Path(name).name))


def sequence_of_file(path: Path) -> str | None:
    """From the file's name, else from the JSON file that dcm2niix writes beside it."""
    sidecar = path.with_name(path.name.removesuffix(".gz")).with_suffix(".json")
    try:
        return sequence_of(path.name) or sequence_of(read_json(sidecar)["SeriesDescription"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _volume(volume: Any, sequence: str | None) -> Image:
    shape, header, affine = volume.shape, volume.header, volume.affine
    limits.check(math.prod(shape), limits.VOXELS, "voxels")
    if len(shape) < 3 or min(shape[:3]) < 2 or math.prod(shape[3:]) > 1:
        raise UserError(f"its shape is {'×'.join(map(str, shape))}, and one three-dimensional volume is needed")
    if header.get_data_dtype().kind not in "iuf":
        raise UserError("it holds colours or complex numbers, and grey values are needed")
    if isinstance(header, nibabel.Nifti1Header):
        affine = np.diag([*[_MILLIMETRES.get(header.get_xyzt_units()[0], 1)] * 3, 1]) @ affine
    elif (axes := _ANALYZE_AXES.get(int.from_bytes(header["orient"].item()), "LAS")) != "LAS":
        matrix = np.zeros((3, 3))
        for column, (row, sign) in enumerate(orientations.axcodes2ornt(axes)):
            matrix[int(row), column] = sign * header.get_zooms()[column]
        affine = nibabel.affines.from_matvec(matrix, matrix @ (1 - np.array(shape[:3])) / 2)
    values = volume.get_fdata(dtype=np.float32).reshape(shape[:3])
    return upright(values, affine, sequence or sequence_of(header["descrip"].item().decode("latin-1")))
