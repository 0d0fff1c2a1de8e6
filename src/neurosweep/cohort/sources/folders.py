"""Plain folders: which level holds the classes, and which a split, a fold, a plane or a subject."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from neurosweep.cohort.item import Item, folded
from neurosweep.cohort.sources import names
from neurosweep.cohort.sources.known import recognise
from neurosweep.errors import UserError
from neurosweep.imaging.sequences import sequence_of

_MOST_NUMBERED_CLASSES = 6
_NEARLY_ALL = 0.8
_SETTING = "Set data.class_folder (--class-folder) to the name of one class folder, or give a label table."


@dataclass
class _Level:
    """The folders at one depth, once splits, folds and planes are set aside."""

    people: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """For each name, the subjects with a firm id below it."""
    parents: dict[str, set[tuple[str, ...]]] = field(default_factory=lambda: defaultdict(set))
    own: set[str] = field(default_factory=set)
    """The names that are an id of an item below them."""

    @property
    def varies(self) -> bool:
        return len(set(map(folded, self.people))) > 1

    @property
    def is_numbered(self) -> bool:
        return all(re.search(r"\d\d", name) for name in self.people)

    @property
    def holds_people(self) -> bool:
        ids = sum(name in self.own or bool(recognise(name) or names.PERSON.match(name)) for name in self.people)
        return 2 * ids > len(self.people) or (len(self.people) > _MOST_NUMBERED_CLASSES and self.is_numbered)

    @property
    def repeats_people(self) -> bool:
        """Whether its folders are views of one group, such as sequences or visits."""
        folders = Counter(person for people in self.people.values() for person in people)
        second = sorted(map(len, self.people.values()))[-2]
        shared = sum(count > 1 for count in folders.values())
        return shared >= max(_NEARLY_ALL * second, 2) or all(map(sequence_of, self.people))

    @property
    def recurs(self) -> bool:
        """Whether a few names come again under each folder above, as classes would and subjects would not."""
        counting = any(re.search(r"[a-z][ _-]?\d|\d\d", name, re.IGNORECASE) for name in self.people)
        return not counting and any(len(parents) > 1 for parents in self.parents.values())

    def is_named(self, known: Collection[str]) -> bool:
        return 2 * sum(folded(name) in known or names.is_diagnosis(name) for name in self.people) > len(self.people)

    def __str__(self) -> str:
        return _listed(self.people)


def read_folders(items: list[Item], known: Collection[str] = (), class_folder: str | None = None) -> str:
    """Give each item the label, shipped split, plane and guessed subject that its folders say.

    `known` are classes that are expected. Returns why no level was taken for the classes, where several could be.
    """
    rows = [(item.path + "/" * (item.is_volume and item.file.is_dir())).split("/") for item in items]
    for item, row in zip(items, rows, strict=True):
        item.shipped = next(filter(None, map(names.split_of, row[:-1])), "")
        item.shipped_fold = next(filter(names.is_fold, row[:-1]), "")
        item.plane = "" if item.is_volume else names.plane_of(item.path) or item.plane
    folders = {name for row in rows for name in row[:-1]}
    several_planes = len({plane for name in folders for plane in names.planes_in(name)}) > 1
    plain = {name: names.without_plane(name) if several_planes else name.strip() for name in folders}
    plain = {name: text for name, text in plain.items() if text and not names.is_packaging(text)}
    rows = [[plain[name] for name in row[:-1] if name in plain] + row[-1:] for row in rows]

    levels = _levels(items, rows)
    above = next((depth for depth, level in enumerate(levels) if level.holds_people), len(levels))
    depths = _class_depths(levels, above, set(map(folded, known)), class_folder)
    for item, row in zip(items, rows, strict=True):
        below = row[above:] or row[-1:]
        if len(depths) == 1:
            item.label, *below = row[depths[0] :] if depths[0] < len(row) - 1 else ["", row[-1]]
            below = row[above:] if depths[0] > above else below
        if not item.subject and (guess := names.guess_subject(below)):
            item.subject, item.subject_from = guess, "guess"
    if len(depths) < 2:
        return ""
    return f"The classes could be the folders {', or '.join(str(levels[depth]) for depth in depths)}. {_SETTING}"


def refuse_shared_people(items: list[Item]) -> None:
    """Class folders that hold nearly the same people are something else. Call it once the subjects are known."""
    classes = {item.label for item in items} - {""}
    # Under diagnoses, patient_1 in each folder is a numbering that starts again.
    trusted = all(map(names.is_diagnosis, classes))
    labels = defaultdict(set)
    for item in items:
        labels[item.subject].add("" if trusted and item.subject_from == "guess" else item.label)
    shared = sum(len(found) > 1 for found in labels.values())
    if shared >= max(_NEARLY_ALL * len(labels), 3):
        raise UserError(
            f"The folders {_listed(classes)} hold nearly the same people ({shared:,} of {len(labels):,} are in "
            f"several), so they are not taken for classes. {_SETTING}"
        )


def _levels(items: list[Item], rows: list[list[str]]) -> list[_Level]:
    levels = []
    for depth in range(max(map(len, rows), default=1) - 1):
        level = _Level()
        for item, row in zip(items, rows, strict=True):
            if depth < len(row) - 1:
                level.people[name := row[depth]].update([item.subject] * item.has_firm_id)
                level.parents[name].add(tuple(row[:depth]))
                level.own.update([name] * (name.partition(".long.")[0] in (item.subject, item.visit)))
        levels.append(level)
    return levels


def _class_depths(levels: list[_Level], above: int, known: Collection[str], class_folder: str | None) -> list[int]:
    """The depths that could be the classes'. Names of diagnoses decide, and else the first level that parts people.

    Only `above` levels lie above the people's own folders. Below those, nothing but a diagnosis is a class.
    """
    if class_folder and (chosen := [i for i, level in enumerate(levels) if class_folder in level.people]):
        return chosen[:1]
    named = [
        i for i, level in enumerate(levels) if level.is_named(known) and (i < above or (i > above and level.varies))
    ]
    varied = [
        i for i, level in enumerate(levels) if level.varies and (i in named or (i < above and not level.repeats_people))
    ]
    if both := [i for i in named if i in varied]:
        return both[:1]
    # A single class, below wrappers or above a folder for each person.
    if not varied or (named and (named[-1] > varied[0] or levels[varied[0]].is_numbered)):
        return named[-1:]
    return [varied[0], *(i for i in varied[1:] if levels[i].recurs)]


def _listed(folders: Iterable[str]) -> str:
    shown = sorted(folders)
    return " / ".join(shown[:5] + ["..."] * (len(shown) > 5))
