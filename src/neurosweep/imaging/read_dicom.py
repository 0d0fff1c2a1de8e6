"""DICOM series, classic and enhanced. pydicom reads the headers; SimpleITK, which has the codecs, the pixels."""

import functools
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom

from neurosweep.errors import UserError
from neurosweep.imaging import limits
from neurosweep.imaging.archives import is_stray, list_files
from neurosweep.imaging.formats import format_of
from neurosweep.imaging.image import Image
from neurosweep.imaging.read_nifti import upright
from neurosweep.imaging.sequences import LOCALISER, NOT_ANATOMICAL, rank, sequence_by_tags, sequence_of

_LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])
_FEWEST_SLICES = 4


@dataclass(frozen=True)
class Series:
    """The files of one DICOM volume, and what their header says."""

    files: tuple[Path, ...]
    description: str
    sequence: str | None
    number: int
    patient: str
    study: str
    date: str


def find_series(files: Iterable[Path]) -> tuple[list[Series], dict[Path, str]]:
    """The series among some DICOM files, and why each of the other files belongs to none."""
    groups, first, faults = defaultdict(list), {}, {}
    echoes = defaultdict(set)
    for file in sorted(files):
        try:
            header = _header(file)
            # Each enhanced file is a volume of its own; classic files make one for each echo and image type.
            part = file if int(header.get("NumberOfFrames") or 1) > 1 else str(header.get("EchoNumbers"))
            echo = round(float(header.get("EchoTime") or 0), 1)
            key = (file.parent, header.SeriesInstanceUID, part, str(header.get("ImageType")), echo)
            if key not in first:
                first[key] = header, _describe(header, 1)
                echoes[header.SeriesInstanceUID].add(echo)
            groups[key].append(file)
        except Exception as error:  # pydicom raises nearly every built-in exception on a damaged header
            faults[file] = f"its DICOM header is damaged ({error})"
    found = []
    for key, (header, described) in first.items():
        # Not every scanner numbers its echoes.
        later = key[-1] > min(echoes[header.SeriesInstanceUID])
        found.append(Series(tuple(groups[key]), *(_describe(header, 2) if later else described)))
    return found, faults


def _header(file: Path) -> Any:
    return pydicom.dcmread(file, stop_before_pixels=True, force=True)


def _describe(header: Any, echo: int) -> tuple[str, str | None, int, str, str, str]:
    texts = [str(header.get(key) or "") for key in ("SeriesDescription", "ProtocolName", "AcquisitionContrast")]
    kind = str(header.get("ImageType"))
    # An image that combines several echoes lists all their numbers.
    numbers = {"EchoNumbers": max(echo, np.min(header.get("EchoNumbers") or 1))}
    tagged = sequence_by_tags(sequence_of(*texts), lambda name: numbers.get(name) or header.get(name))
    sequence = tagged if "Rows" in header else LOCALISER
    patient, study, date = (str(header.get(key) or "") for key in ("PatientID", "StudyInstanceUID", "StudyDate"))
    return (
        texts[0] + " derived" * ("DERIVED" in kind),
        sequence,
        int(header.get("SeriesNumber") or 0),
        patient,
        study,
        date,
    )


def read_dicom(path: Path, sequence: str | None) -> Image:
    """The series that a file belongs to, or the best one of `sequence` in a folder."""
    if path.is_dir():
        found, faults = find_series(file for file in list_files(path) if format_of(file) == "dicom")
        if len(found) > 1:
            found = _choose(found, sequence)
    else:
        beside, faults = _series_in(path.parent, path.parent.stat().st_mtime_ns)
        found = [series for series in beside if path in series.files]
    if not found:
        raise UserError(faults.get(path) or next(iter(faults.values()), "it holds no DICOM series"))
    return _stack(found[0])


@functools.lru_cache(maxsize=16)
def _series_in(folder: Path, modified: int) -> tuple[list[Series], dict[Path, str]]:
    """Cached, since an export may put hundreds of series in one folder."""
    files = (file for file in folder.iterdir() if file.is_file() and not is_stray(file.name))
    return find_series(file for file in files if format_of(file) == "dicom")


def _choose(found: list[Series], sequence: str | None) -> list[Series]:
    if len({(series.patient, series.study) for series in found}) > 1:
        raise UserError("it holds several exams. Give one at a time")
    scans = [series for series in found if series.sequence not in NOT_ANATOMICAL]
    wanted = [series for series in scans if sequence in (None, series.sequence)]
    if not (wanted := wanted or [series for series in scans if series.sequence is None]):
        names = ", ".join(sorted({repr(series.description) for series in found}))
        raise UserError(f"it has no {sequence or 'anatomical'} series, only {names}")
    return sorted(wanted, key=lambda series: (rank(series.description), -len(series.files), series.number))


def _stack(series: Series) -> Image:
    # A file that was copied twice is one slice.
    read = [(file, _header(file)) for file in series.files]
    distinct = {
        (header.get("SOPInstanceUID"), str(header.get("ImagePositionPatient"))): (file, header) for file, header in read
    }
    files, headers = zip(*distinct.values(), strict=True)
    voxels = sum(header.Rows * header.Columns * int(header.get("NumberOfFrames") or 1) for header in headers)
    limits.check(voxels, limits.VOXELS, "voxels")
    frames = [(header, frame) for header in headers for frame in header.get("PerFrameFunctionalGroupsSequence", [{}])]
    if len(frames) < _FEWEST_SLICES:
        raise UserError(
            f"its DICOM series has only {len(frames)} slice(s). Give the whole series, as a folder or a zip"
        )
    positions = np.array([_tag(*frame, "PlanePositionSequence", "ImagePositionPatient") for frame in frames])
    planes = np.array([_tag(*frame, "PlaneOrientationSequence", "ImageOrientationPatient") for frame in frames])
    if np.ptp(planes, axis=0).max() > 0.01:
        raise UserError("its slices are not parallel, as in a localiser")
    across, down = planes[0].reshape(2, 3)
    order = np.argsort(positions @ np.cross(across, down))
    gaps = np.linalg.norm(np.diff(positions[order], axis=0), axis=1)
    if gaps.min() < 0.01:
        raise UserError("it has several images at one position, and one three-dimensional volume is needed")
    if gaps.max() > 1.2 * gaps.min():
        raise UserError(f"slices are missing: the gaps between them run from {gaps.min():.3g} to {gaps.max():.3g} mm")

    row_gap, column_gap = _tag(*frames[0], "PixelMeasuresSequence", "PixelSpacing")
    start, end = positions[order[[0, -1]]]
    affine = np.eye(4)
    affine[:3] = np.column_stack([(end - start) / len(gaps), down * row_gap, across * column_gap, start])
    values = np.concatenate(list(map(_pixels, files, headers)))
    return upright(values[order], _LPS_TO_RAS @ affine, series.sequence)


def _tag(header: Any, frame: Any, group: str, name: str) -> list[float]:
    """An enhanced file keeps geometry with the frame or in a shared group, and a classic file at the top."""
    shared = header.get("SharedFunctionalGroupsSequence") or [{}]
    holder = (frame.get(group) or shared[0].get(group) or [header])[0]
    if not holder.get(name):
        raise UserError(f"its DICOM header has no {name}")
    return [float(value) for value in holder.get(name)]


def _pixels(file: Path, header: Any) -> np.ndarray:
    import SimpleITK as sitk

    with tempfile.NamedTemporaryFile() as copy:
        # SimpleITK refuses a slice spacing of zero, which is not used here, and crashes on a name that is not UTF-8.
        if mend := _zero_spacings(header) or not str(file).isascii():
            whole = pydicom.dcmread(file, force=True)
            for element in _zero_spacings(whole):
                element.value = 1
            whole.save_as(copy.name)
        try:
            image = sitk.ReadImage(copy.name if mend else str(file), imageIO="GDCMImageIO")
        except RuntimeError as error:
            raise UserError(f"the pixels of {file.name} are damaged or cut short") from error
    if image.GetNumberOfComponentsPerPixel() > 1:
        raise UserError("it holds colours, and grey values are needed")
    return sitk.GetArrayFromImage(image).astype(np.float32)


def _zero_spacings(header: Any) -> list[Any]:
    groups = [*header.get("SharedFunctionalGroupsSequence", []), *header.get("PerFrameFunctionalGroupsSequence", [])]
    holders = [header, *(measures for group in groups for measures in group.get("PixelMeasuresSequence", []))]
    names = "SpacingBetweenSlices", "SliceThickness"
    return [holder[name] for holder in holders for name in names if holder.get(name) == 0]
