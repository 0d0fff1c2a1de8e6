"""Reading every item once, to give it a digest, a subject and a scan."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from pathlib import Path

import numpy as np

from neurosweep.cohort.identity import likeness
from neurosweep.cohort.identity.scans import name_scans
from neurosweep.cohort.item import Item, kept
from neurosweep.cohort.manifest import CohortSummary
from neurosweep.cohort.selection import objection
from neurosweep.errors import UserError
from neurosweep.files import readable
from neurosweep.imaging.intensity import head_level
from neurosweep.imaging.read import content_digest, decode
from neurosweep.parallel import in_parallel

_MOST_DOUBTFUL = 0.05
_ADVICE = "so scores are not subject-level and may be too high. A label table with a subject column settles it."


def assign_subjects(items: list[Item], sequence: str | None = None) -> CohortSummary:
    """Returns the evidence. Items that turn out to be unreadable, blank or no scan get their `left_out`."""
    thumbnails = _read(items, sequence)
    _drop_copies_in_folds(kept(items))
    if not (items := kept(items)):
        return CohortSummary()
    # In the order of their digests, so that the result depends on neither the names nor the order of the files.
    digests = sorted({item.digest for item in items})
    aspects = None if all(item.has_firm_id for item in items) else np.array([thumbnails[d][1] for d in digests])
    found = likeness.compare(np.stack([thumbnails.pop(digest)[0] for digest in digests]), aspects)
    place = {digest: index for index, digest in enumerate(digests)}
    for item in items:
        item.sketch = found.sketches[place[item.digest]]
    sources = Counter(item.subject_from or "pixels" for item in items)
    given = len({item.subject for item in items if item.has_firm_id})

    # Pixels overrule a given id only for copies. An image without a firm id follows the head that it shows.
    loose = {found.heads[place[item.digest]] for item in items if not item.has_firm_id}
    people = _connect(
        items,
        lambda item: item.subject or None,
        lambda item: found.copies[place[item.digest]],
        lambda item: head if (head := found.heads[place[item.digest]]) in loose else None,
    )
    for person in people:
        name_scans(person)
    copies = _connect(items, lambda item: found.copies[place[item.digest]])
    summary = CohortSummary(
        subjects_from="pixels" if "pixels" in sources else "table" if "table" in sources else "names",
        duplicates=[[item.path for item in group] for group in copies if len(group) > 1],
    )
    notes = summary.notes
    if (left := len({item.subject for item in items if item.has_firm_id})) < given:
        notes.append(f"{given:,} subject ids became {left:,} subjects, since some share an image.")
    if changing := sum(len({item.label for item in person}) > 1 for person in people):
        notes.append(f"{changing:,} subjects have more than one label. Each scan keeps its own.")
    if (shown := len(set(found.heads))) < 0.8 * len(people) and found.threshold < 1:
        notes.append(f"The ids give {len(people):,} subjects, but the pixels show only {shown:,} heads. Check the ids.")
    if "pixels" in sources:
        summary.link_threshold = round(found.threshold, 3)
        notes.append(
            f"No table or name gives the subject of {sources['pixels']:,} images, so subjects were derived from the "
            f"pixels: {len(people):,} in all. Separate visits of one person cannot be linked in this way."
        )
    if doubt := _doubt(items, people, found):
        summary.subject_level = False
        notes.append(f"{doubt}, {_ADVICE}")
    return summary


def shown_in(files: list[Path], others: list[Path]) -> tuple[list[bool], str]:
    """For each file, whether the pixels link it to a head among the others, and why that may be missed, if so."""
    items = [Item(str(file), file) for file in [*files, *others]]
    thumbnails = _read(items, None)
    place = {digest: index for index, digest in enumerate(sorted(thumbnails))}
    small, aspects = zip(*map(thumbnails.pop, place), strict=True)
    found = likeness.compare(np.stack(small), np.array(aspects))
    heads = [found.heads[place[item.digest]] if item.digest else None for item in items]
    known, sizes = set(heads[len(files) :]) - {None}, np.bincount(found.heads)
    linked = [head in known for head in heads[: len(files)]]
    if found.two_views:
        return linked, "they are of another plane or crop than the training scans"
    return linked, "only copies can be found among volumes or single slices" * bool(np.median(sizes) < 2)


def _read(items: list[Item], sequence: str | None) -> dict[str, tuple[np.ndarray, float]]:
    """By digest: each image's thumbnail, and its height over its width."""
    thumbnails = {}

    def read(item: Item) -> None:
        try:
            image = decode(item.file)
        except UserError as error:
            item.left_out = f"unreadable: {readable(str(error))}"
            return
        item.left_out = objection(item, image, sequence)
        if not item.left_out:
            item.digest, item.white = content_digest(image), image.white
            item.level = head_level(image.values) if image.white else 0
            thumbnails[item.digest] = likeness.thumbnail(image), np.divide(*likeness.middle(image).shape)

    list(in_parallel(read, items, "Reading"))
    return thumbnails


def _drop_copies_in_folds(items: list[Item]) -> None:
    """A download with a folder for each fold holds every image once in each. The first fold's copy stays."""
    first: dict[tuple[str, str], Item] = {}
    for item in sorted((item for item in items if item.shipped_fold), key=lambda item: item.shipped_fold):
        if (original := first.setdefault((item.digest, item.label), item)).shipped_fold != item.shipped_fold:
            item.left_out = f"copy in another fold: {original.path} is taken"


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


def _doubt(items: list[Item], people: list[list[Item]], found: likeness.Likeness) -> str:
    """Why one person may have been taken for several, or several for one. Empty when the evidence is strong."""
    unnamed = [item for item in items if not item.subject_from]
    if not unnamed:
        return ""
    if found.moved or any(item.augmented for item in unnamed):
        return "Some images are augmented copies, which cannot all be traced to their originals"
    if any(item.is_volume for item in unnamed):
        return "Volumes without an id are each taken for another person"
    if len({item.plane for item in unnamed} - {""}) > 1:
        return "Pixels cannot link the planes of one person"
    derived = [person for person in people if not any(item.subject_from for item in person)]
    sizes = Counter(len({item.digest for item in person}) for person in derived)
    doubtful = found.doubtful if 2 * len(unnamed) > len(items) else sizes[1]
    if doubtful > _MOST_DOUBTFUL * len(people):
        counts = {"images link to no other": sizes[1], "links are faint": doubtful - sizes[1]}
        reasons = " and ".join(f"{count:,} {what}" for what, count in counts.items() if count > 0)
        return f"The evidence for the subjects is weak: {reasons}"
    if found.two_views and 2 * len(unnamed) > len(items):
        return "The images fall into two kinds, such as two planes or two crops, which may show the same people"
    usual, count = max(sizes.items(), key=lambda pair: pair[1], default=(0, 0))
    doubled = sum(number for size, number in sizes.items() if size >= 2 * usual) * (count >= 0.8 * len(derived))
    if merged := max(doubled, sum(len({item.label for item in person}) > 1 for person in derived)):
        return f"{merged:,} subjects have two labels or twice the usual number of images, and may each be two people"
    return ""
