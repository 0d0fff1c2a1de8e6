"""Finding the pictures and volumes in a folder, and what their names and headers say."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from neurosweep.cohort.names import augmented, parse_name
from neurosweep.cohort.tables import iso_date
from neurosweep.files import digest
from neurosweep.imaging.archives import list_files
from neurosweep.imaging.read import format_of
from neurosweep.imaging.sequences import sequence_of
from neurosweep.progress import progress

PICTURES = (".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp")
VOLUMES = (".nii", ".nii.gz", ".hdr", ".hdr.gz")
TABLES = (".csv", ".tsv", ".xlsx", ".txt")
_PAIRED = (".img", ".img.gz")
_UNSUPPORTED = (".mgz", ".mgh", ".mnc", ".nrrd", ".mha", ".npy", ".npz", ".mat", ".h5", ".gif", ".heic", ".avif")
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar", ".parquet")
_ANONYMOUS = re.compile(r"anon[a-z]*|unknown|none|n/?a|removed|0*", re.IGNORECASE)


@dataclass(slots=True)
class Item:
    """A slice file or a volume. Each step of ingest fills in what it learns; "" is unknown."""

    path: str
    file: Path
    is_volume: bool = False
    description: str = ""
    sequence: str | None = None
    series_number: int = 0
    image_id: str = ""
    subject: str = ""
    subject_from: str = ""
    """table, names (a known pattern or a header), or guess (a name that the pixels must bear out)."""
    visit: str = ""
    date: str = ""
    label: str = ""
    shipped: str = ""
    augmented: bool = False
    source: int = 0
    digest: str = ""
    scan: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    left_out: str = ""
    """The reason: a kind, then perhaps a colon and details."""


def discover(path: Path) -> tuple[list[Item], list[Path]]:
    """The items in a folder, or the one in a file, and the files that may be label tables."""
    folder, files = (path, list_files(path)) if path.is_dir() else (path.parent, [path])
    names = {str(file).lower() for file in files}
    start = len(folder.parts)
    items, dicom = [], []
    for file in progress(files, "Finding scans", unit="files"):
        name = file.name.lower()
        item = Item("/".join(file.parts[start:]), file)
        if name.endswith(_PAIRED) and re.sub(r"\.img(?=(\.gz)?$)", ".hdr", str(file).lower()) in names:
            continue
        # DICOM files go by any name, and a picture may have lost its extension.
        kind = format_of(file) if not name.endswith((*PICTURES, *VOLUMES)) and file.is_file() else None
        if name.endswith(PICTURES) or (kind == "picture" and not file.suffix):
            item.sequence = sequence_of(file.name) if name.startswith("adni") else None
        elif name.endswith(_UNSUPPORTED):
            item.left_out = "unsupported format: save it as NIfTI, DICOM or PNG"
        elif name.endswith(_ARCHIVES):
            item.left_out = "archive inside the data: unpack it first"
        elif kind == "dicom":
            dicom.append(file)
            continue
        elif name.endswith((*VOLUMES, *_PAIRED, ".dcm", ".ima")):
            from neurosweep.imaging.read_nifti import sequence_of_file

            item.is_volume = True
            item.sequence = sequence_of_file(file) or sequence_of(*reversed(item.path.split("/")[:-1]))
        else:
            continue
        items.append(item)
    items += _series(dicom, folder) if dicom else []
    for item, copied in zip(items, augmented([item.path for item in items]), strict=True):
        item.augmented = copied
        # A known id in the path outranks the header's, which de-identification may have replaced.
        for key, value in parse_name(item.path).items():
            setattr(item, key, value)
    return sorted(items, key=lambda item: item.path), [file for file in files if file.suffix.lower() in TABLES]


def _series(files: list[Path], folder: Path) -> list[Item]:
    """A series goes by its folder where it is alone there, and otherwise by its first file."""
    from neurosweep.imaging.read_dicom import find_series

    found, faults = find_series(files)
    items = [
        Item(file.relative_to(folder).as_posix(), file, left_out=f"unreadable: {why}") for file, why in faults.items()
    ]
    holders = Counter(parent for series in found for parent in series.files[0].parents)
    for series in found:
        first = series.files[0]
        alone = len(series.files) > 1 and holders[first.parent] == 1 and first.parent != folder
        file = first.parent if alone else first
        item = Item(file.relative_to(folder).as_posix(), file, True, series.description, series.sequence, series.number)
        item.sequence = item.sequence or sequence_of(*reversed(item.path.split("/")))
        item.date = iso_date(series.date)
        item.visit = digest(series.study)[:8] if series.study else item.date
        if not _ANONYMOUS.fullmatch(series.patient):
            item.subject, item.subject_from = series.patient, "names"
        items.append(item)
    return items
