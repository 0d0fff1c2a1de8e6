"""Naming each person's scans, and ordering the slices within them."""

import re
from collections import defaultdict

from neurosweep.cohort.item import Item
from neurosweep.cohort.manifest import DERIVED
from neurosweep.imaging.intensity import scan_scale

_MOST_SLICES = 1000


def name_scans(items: list[Item]) -> None:
    """Give the items of one person their subject and scans. A volume is a scan, and so are a visit's slices."""
    subject = min({item.subject for item in items} - {""}, default=DERIVED + min(item.digest for item in items)[:10])
    scans = defaultdict(list)
    for item in items:
        own = item.path if item.is_volume else (item.subject, item.visit or item.image_id, item.label, item.source)
        scans[own].append(item)
        item.subject = subject
    for number, scan in enumerate(sorted(scans.values(), key=lambda scan: min(item.digest for item in scan)), 1):
        planes = defaultdict(list)
        gains, level = scan_scale([item.white for item in scan], [item.level for item in scan])
        for item, gain in zip(scan, gains, strict=True):
            item.scan, item.gain, item.level = f"{subject}/{number}", gain, level
            planes[item.plane].append(item)
        for slices in planes.values():
            positions = _positions(slices)
            places = {position: place for place, position in enumerate(sorted(set(positions)), 1)}
            for item, position in zip(slices, positions, strict=False):
                item.order = str(places[position])


def _positions(slices: list[Item]) -> list[float]:
    """From headers or a table, else the last number that varies among names of one form. Empty where unknown."""
    given = [item.position for item in slices if item.position is not None]
    if len(given) == len(slices) and len(set(given)) > 1:
        return given
    if len(slices) == 1:
        return [0] * (not slices[0].is_volume and bool(slices[0].subject_from))
    names = [item.file.stem.casefold() for item in slices]
    # Without an id, a number may count the files of a whole class.
    numbers_slices = slices[0].subject_from or "slice" in names[0]
    if not numbers_slices or len({re.sub(r"\d+", "#", name) for name in names}) > 1:
        return []
    numbers = zip(*([float(number) for number in re.findall(r"\d+", name)] for name in names), strict=True)
    varying = [list(column) for column in numbers if len(set(column)) > 1]
    return varying[-1] if varying and max(varying[-1]) < _MOST_SLICES else []
