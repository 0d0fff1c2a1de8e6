"""Finding the pictures and volumes among files, and what their names and headers say."""

import re
from collections import Counter
from pathlib import Path

from neurosweep.cohort.item import Item
from neurosweep.cohort.labels.tables import iso_date
from neurosweep.cohort.sources.known import recognise
from neurosweep.cohort.sources.names import augmented
from neurosweep.files import digest, readable
from neurosweep.imaging.formats import format_of
from neurosweep.imaging.sequences import MASK, NOT_ANATOMICAL, is_mask, sequence_of
from neurosweep.progress import progress

PICTURES = (".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp")
TABLES = (".csv", ".tsv", ".xlsx", ".txt")
_VOLUMES = (".nii", ".nii.gz", ".hdr", ".hdr.gz", ".mgz", ".mgh")
_PAIRED = (".img", ".img.gz")
_UNSUPPORTED = (".mnc", ".nrrd", ".mha", ".npy", ".npz", ".mat", ".h5", ".gif", ".heic", ".avif")
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar", ".parquet")
_ANONYMOUS = re.compile(r"anon[a-z]*|unknown|none|n/?a|removed|0*", re.IGNORECASE)


def discover(folder: Path, files: list[Path]) -> list[Item]:
    """The items that these files below `folder` make, sorted by path."""
    names = {str(file).lower() for file in files}
    start = len(folder.parts)
    items, dicom = [], []
    for file in progress(files, "Finding scans", unit="files"):
        name = file.name.lower()
        item = Item(readable("/".join(file.parts[start:])), file)
        if name.endswith(_PAIRED) and re.sub(r"\.img(?=(\.gz)?$)", ".hdr", str(file).lower()) in names:
            continue
        # DICOM files go by any name, and a picture may have lost its extension.
        kind = format_of(file) if not name.endswith((*PICTURES, *_VOLUMES)) and file.is_file() else None
        if name.endswith(PICTURES) or (kind == "picture" and not file.suffix):
            item.sequence = sequence_of(file.name) if name.startswith("adni") else None
        elif name.endswith(_UNSUPPORTED):
            item.left_out = "unsupported format: save it as NIfTI, DICOM or PNG"
        elif name.endswith(_ARCHIVES):
            item.left_out = "archive inside the data: unpack it first"
        elif kind == "dicom":
            dicom.append(file)
            continue
        elif name.endswith((*_VOLUMES, *_PAIRED, ".dcm", ".ima")):
            _describe_volume(item)
        else:
            continue
        items.append(item)
    items += _series(dicom, folder) if dicom else []
    for item, copied in zip(items, augmented([item.path for item in items]), strict=True):
        item.augmented = copied
        _apply_names(item)
    return sorted(items, key=lambda item: item.path)


def _describe_volume(item: Item) -> None:
    from neurosweep.imaging.read_nifti import sequence_of_file, slice_place

    place = slice_place(item.file)
    item.is_volume = place is None
    item.plane, item.position = place or ("", None)
    item.sequence = MASK if is_mask(item.file.name) else sequence_of_file(item.file)


def _series(files: list[Path], folder: Path) -> list[Item]:
    """A series goes by its folder where it is alone there, and otherwise by its first file."""
    from neurosweep.imaging.read_dicom import find_series

    def item_of(file: Path) -> Item:
        return Item(readable(file.relative_to(folder).as_posix()), file, is_volume=True)

    found, faults = find_series(files)
    items = []
    for file, why in faults.items():
        items.append(item := item_of(file))
        item.left_out = f"unreadable: {why}"
    holders = Counter(parent for series in found for parent in series.files[0].parents)
    for series in found:
        first = series.files[0]
        alone = len(series.files) > 1 and holders[first.parent] == 1 and first.parent != folder
        items.append(item := item_of(first.parent if alone else first))
        item.description, item.series_number = series.description, series.number
        item.sequence = series.sequence or sequence_of(item.file.name)
        item.date = iso_date(series.date)
        item.visit = digest(series.study)[:8] if series.study else item.date
        if not _ANONYMOUS.fullmatch(series.patient):
            item.subject, item.subject_from = series.patient, "names"
    return items


def _apply_names(item: Item) -> None:
    """A known id in the path outranks the header's, which de-identification may have replaced."""
    found = recognise(item.path)
    if "dataset" not in found and item.subject:
        found = recognise(f"{item.subject}/{item.description}") | found
    named = found.pop("sequence", None)
    for name, value in found.items():
        setattr(item, name, value)
    if not item.file.name.lower().endswith(PICTURES) and item.sequence not in NOT_ANATOMICAL:
        item.sequence = named or item.sequence or sequence_of(*reversed(item.path.split("/")[:-1]))
