"""Reading every item once, to give it a digest, a subject and a scan."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from neurosweep.cohort import likeness
from neurosweep.cohort.items import Item
from neurosweep.cohort.manifest import DERIVED
from neurosweep.cohort.selection import kept
from neurosweep.errors import UserError
from neurosweep.imaging.read import content_digest, decode
from neurosweep.parallel import in_parallel

_FIRM = ("table", "names")
_MOST_DOUBTFUL = 0.05
_ADVICE = "so scores are not subject-level and may be too high. A label table with a subject column settles it."


def assign_subjects(items: list[Item], sequence: str | None = None) -> dict[str, Any]:
    """Returns the evidence. Unreadable and blank items get their `left_out`."""
    details, aspects = _read(items, sequence)
    if not (items := kept(items)):
        return {}
    # In the order of their digests, so that the result depends on neither the names nor the order of the files.
    digests = sorted(details)
    named = all(item.subject_from in _FIRM for item in items)
    shapes = None if named else np.array([aspects[digest] for digest in digests])
    found = likeness.compare(np.stack([details.pop(digest) for digest in digests]), shapes)
    place = {digest: index for index, digest in enumerate(digests)}
    sources = Counter(item.subject_from or "pixels" for item in items)
    given = len({item.subject for item in items if item.subject_from in _FIRM})

    # Pixels overrule a given id only for copies. An image without a firm id follows the head that it shows.
    loose = {found.heads[place[item.digest]] for item in items if item.subject_from not in _FIRM}
    people = _connect(
        items,
        lambda item: item.subject or None,
        lambda item: found.copies[place[item.digest]],
        lambda item: head if (head := found.heads[place[item.digest]]) in loose else None,
    )
    _name(people)
    copies = _connect(items, lambda item: found.copies[place[item.digest]])
    evidence: dict[str, Any] = {
        "subjects_from": "pixels" if "pixels" in sources else "table" if "table" in sources else "names",
        "duplicates": [[item.path for item in group] for group in copies if len(group) > 1],
    }
    notes = _remarks(people, copies, given)
    if (shown := len(set(found.heads))) < 0.8 * len(people) and found.threshold < 1:
        notes.append(f"The ids give {len(people):,} subjects, but the pixels show only {shown:,} heads. Check the ids.")
    if "pixels" in sources:
        evidence["link_threshold"] = round(found.threshold, 3)
        notes.append(
            f"No table or name gives the subject of {sources['pixels']:,} images, so subjects were derived from the "
            f"pixels: {len(people):,} in all. Separate visits of one person cannot be linked in this way."
        )
    doubt = "" if named else _doubt(items, people, found)
    return evidence | {"subject_level": not doubt, "notes": notes + ([f"{doubt}, {_ADVICE}"] if doubt else [])}


def _read(items: list[Item], sequence: str | None) -> tuple[dict[str, np.ndarray], dict[str, float]]:
    """By digest: each image's detail, and its height over its width."""
    details, aspects = {}, {}

    def read(item: Item) -> None:
        try:
            image = decode(item.file)
        except UserError as error:
            item.left_out = f"unreadable: {error}"
            return
        if image.values.min() == image.values.max():
            item.left_out = "blank"
        elif sequence and (item.sequence or image.sequence) not in (None, sequence) and item.is_volume:
            item.left_out = f"another sequence: {image.sequence}, and data.sequence is {sequence}"
        else:
            item.digest = content_digest(image)
            details[item.digest] = likeness.detail(image)
            aspects[item.digest] = np.divide(*likeness.middle(image).shape)

    list(in_parallel(read, items, "Reading"))
    return details, aspects


def _connect(items: list[Item], *keys: Callable[[Item], Hashable]) -> list[list[Item]]:
    """Items are in one group when a chain of shared keys joins them. None joins nothing."""
    first: dict[tuple[int, Hashable], int] = {}
    links = [
        (index, index if (value := key(item)) is None else first.setdefault((kind, value), index))
        for kind, key in enumerate(keys)
        for index, item in enumerate(items)
    ]
    groups = defaultdict(list)
    for item, group in zip(items, likeness.groups(len(items), *np.transpose(links)), strict=True):
        groups[group].append(item)
    return list(groups.values())


def _name(people: list[list[Item]]) -> None:
    for items in people:
        subject = min({item.subject for item in items} - {""}, default=DERIVED + min(i.digest for i in items)[:10])
        scans = defaultdict(list)
        for item in items:
            own = item.path if item.is_volume else (item.subject, item.visit or item.image_id, item.label, item.source)
            scans[own].append(item)
            item.subject = subject
        for number, scan in enumerate(sorted(scans.values(), key=lambda scan: min(i.digest for i in scan)), 1):
            for item in scan:
                item.scan = f"{subject}/{number}"


def _remarks(people: list[list[Item]], copies: list[list[Item]], given: int) -> list[str]:
    notes = []
    if repeated := sum(len(group) - 1 for group in copies):
        notes.append(f"Images that repeat another: {repeated:,}. Each counts as the same subject as its twin.")
    if clashes := [group for group in copies if len({item.label for item in group}) > 1]:
        example = " and ".join({item.label: item.path for item in clashes[0]}.values())
        notes.append(
            f"{len(clashes):,} images are under more than one label, such as {example}. Remove the wrong ones."
        )
    if (left := len({i.subject for items in people for i in items if i.subject_from in _FIRM})) < given:
        notes.append(f"{given:,} subject ids became {left:,} subjects, since some share an image.")
    if changing := sum(len({item.label for item in items}) > 1 for items in people):
        notes.append(f"{changing:,} subjects have more than one label. Each scan keeps its own.")
    return notes


def _doubt(items: list[Item], people: list[list[Item]], found: likeness.Likeness) -> str:
    """Why one person may have been taken for several, or nothing."""
    unnamed = [item for item in items if not item.subject_from]
    if found.turned or any(item.augmented for item in unnamed):
        return "Some images are augmented copies, which cannot all be traced to their originals"
    if any(item.is_volume for item in unnamed):
        return "Volumes without an id are each taken for another person"
    alone = sum(len({item.digest for item in group}) == 1 and not group[0].subject_from for group in people)
    doubtful = found.doubtful if 2 * len(unnamed) > len(items) else alone
    if doubtful > _MOST_DOUBTFUL * len(people):
        return (
            f"The evidence for the subjects is weak: {alone:,} images link to no other, and {doubtful - alone:,} links "
            "are faint, as with sparse slices, augmented copies or one image of each person"
        )
    return ""
