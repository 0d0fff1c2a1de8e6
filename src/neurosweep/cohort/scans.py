"""Grouping files that need no labels into scans, by the steps that ingest takes."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from neurosweep.cohort import selection
from neurosweep.cohort.config import DataConfig
from neurosweep.cohort.item import Item, kept
from neurosweep.cohort.reading import read_delivery
from neurosweep.cohort.sources.discovery import TABLES
from neurosweep.cohort.sources.unpacking import files_in, is_packed, unpacked
from neurosweep.errors import UserError
from neurosweep.progress import log

_WEAK = "Nothing but weak evidence from the pixels says which slices make up this scan."
_UNLINKED = "Neither their names nor their pixels show that these slices are of one person."


@dataclass(frozen=True)
class FoundScan:
    shown: Path
    """Its first file as the user would write it, also inside an archive."""
    files: list[Path]
    subject: str = ""
    doubt: str = ""
    """Why these files may not be one whole scan."""


@contextmanager
def find_scans(paths: Sequence[Path], sequence: str | None = "T1", group: bool = True) -> Iterator[list[FoundScan]]:
    """The scans in folders, archives and files. Without `group`, each picture is one, and nothing is decoded.

    Files that are named one by one are all passed on, for a reader or a model to refuse with its own reason.
    """
    loose: list[Path] = []
    deliveries: list[Path] = []
    for path in paths:
        (loose if path.is_file() and not is_packed(path) else deliveries).append(path)
    with ExitStack() as opened:
        scans = _named_files(loose, group)
        for path in deliveries:
            folder = opened.enter_context(unpacked(path))
            items = _items_in(path, folder, sequence)
            shown = {item.file: path / item.file.relative_to(folder) for item in items}
            scans += _grouped(items, shown, group, together=False)
        yield scans


def _named_files(paths: list[Path], group: bool) -> list[FoundScan]:
    if len(paths) < 2 or not group:
        return [FoundScan(path, [path]) for path in paths]
    shown = {Path(os.path.abspath(path)): path for path in paths}  # noqa: PTH100, since a link's own name counts
    folder = Path(os.path.commonpath([file.parent for file in shown]))
    files = [file for file in shown if file.suffix.lower() not in TABLES]
    items = {item.file: item for item in read_delivery(folder, files, None, DataConfig()).items}
    # The other files of a DICOM series are in its item.
    in_series = {file if file.is_dir() else file.parent for file, item in items.items() if item.is_volume}
    odd = [file for file in shown if file not in items and (file.parent not in in_series or not _is_dicom(file))]
    items |= {file: Item(file.name, file, is_volume=True) for file in odd}
    place = {file: index for index, file in enumerate(shown)}
    ordered = sorted(items.values(), key=lambda item: place.get(item.file, len(place)))
    return _grouped(ordered, {file: shown.get(file, file) for file in items}, group, together=True)


def _is_dicom(file: Path) -> bool:
    from neurosweep.imaging.formats import format_of

    return format_of(file) == "dicom"


def _items_in(path: Path, folder: Path, sequence: str | None) -> list[Item]:
    files, config = files_in(folder), DataConfig(sequence=sequence)
    try:
        items = read_delivery(folder, files, None, config).items
    except UserError as error:  # A fault in labels that are not needed must not stop the answers.
        log.warning(f"The tables in {path} are passed over. {error}")
        items = read_delivery(folder, [f for f in files if f.suffix.lower() not in TABLES], None, config).items
    for item in items:
        item.left_out = "" if item.left_out.startswith("no label") else item.left_out
    # A lone volume of another sequence is passed on, for the model to refuse by name.
    if len(items) > 1:
        selection.drop_other_images(items, sequence)
        selection.one_scan_per_visit(items, None)
    kinds = defaultdict(list)
    for item in items:
        # Each unreadable file is named, since it is a scan that gets no answer.
        kind = item.left_out.partition(":")[0]
        kinds[item.path if kind == "unreadable" else kind].append(item)
    for first, *others in (group for kind, group in kinds.items() if kind):
        more = f", and {len(others):,} more of this kind" * bool(others)
        log.warning("Left out %s (%s)%s", first.path, first.left_out, more)
    if not kept(items):
        raise UserError(
            f"{path} holds no {f'{sequence} ' if items and sequence else ''}picture, volume or DICOM series."
        )
    return kept(items)


def _grouped(items: list[Item], shown: dict[Path, Path], group: bool, together: bool) -> list[FoundScan]:
    """With `together`, the user has said that the pictures are one scan, which holds unless something shows more."""
    pictures, doubt = [item for item in items if not item.is_volume], ""
    if group and len(pictures) > 1:
        from neurosweep.cohort.identity.subjects import assign_subjects

        doubt = "" if assign_subjects(pictures).subject_level else _WEAK
        unnamed = [item for item in kept(pictures) if not item.subject_from]
        if together and len({item.scan for item in unnamed}) == len({item.digest for item in unnamed}) > 1:
            doubt = _UNLINKED
            for item in unnamed:
                item.scan, item.subject = f"named/{item.label}", ""
    scans = defaultdict(list)
    # An unreadable or blank file is a scan of its own.
    for item in (item for item in items if not item.left_out.startswith("copy")):
        scans[item.scan or item.file].append(item)
    return [
        FoundScan(
            shown[first.file],
            [item.file for item in [first, *others]],
            first.subject,
            doubt * (not first.is_volume and not first.subject_from),
        )
        for first, *others in scans.values()
    ]
