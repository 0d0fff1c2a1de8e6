"""Giving every item a subject and a scan."""

from typing import Any

from neurosweep.cohort.items import Item
from neurosweep.imaging.read import content_digest, read_image


def assign_subjects(items: list[Item], sequence: str | None = None) -> dict[str, Any]:
    for item in items:
        item.digest = content_digest(read_image(item.file))
        item.subject = item.subject or item.digest
        item.scan = item.path if item.is_volume else f"{item.subject}/{item.visit}/{item.label}"
    known = all(item.subject_from for item in items)
    return {"subjects_from": items[0].subject_from or "pixels", "subject_level": known, "notes": []}
