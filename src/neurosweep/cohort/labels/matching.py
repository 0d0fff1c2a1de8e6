"""Finding each item's rows of a label table, by path, by scan id or by subject."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from neurosweep.cohort.item import Item
from neurosweep.cohort.labels.tables import Row, Table, whole_id
from neurosweep.cohort.sources.known import recognise
from neurosweep.errors import UserError

_EXTENSION = re.compile(r"\.(jpe?g|png|tiff?|bmp|webp|nii|hdr|img|dcm|mgz|mgh)(\.gz)?$")
_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class Match:
    """The rows that one key column gives each item."""

    role: str
    column: str
    rows: list[list[Row]]

    @property
    def count(self) -> int:
        return sum(map(bool, self.rows))


def match(items: list[Item], table: Table) -> Match:
    """By the most particular key column that matches anything, if no other column tells another story."""
    # A class folder named 1 is not subject 1. Folders are classes unless the table's labels say otherwise.
    classes = {label for label in {item.label.casefold() for item in items} if not re.search(r"[a-z].*\d", label)} - {
        ""
    }
    if "label" in table.roles and not classes <= {table.get(row, "label").casefold() for row in table.rows}:
        classes = set()
    matches: list[Match] = []
    for column, role in table.keys.items():
        matches.append(found := Match(role, column, _rows_by(items, table, role, column, classes)))
        if role == "path" and found.count:
            _refuse_shared_rows(items, found)
            return found
    # Beside another key, a column called just ID may number the rows. It can object, but not decide.
    chosen = next((each for each in matches if each.count and each.column != "id"), matches[0])
    for rival in matches:
        for item, rows, others in zip(items, chosen.rows, rival.rows, strict=True):
            if rival.count >= chosen.count and rows and others and not set(rows) & set(others):
                raise UserError(
                    f"{item.path} matches {rows[0].where} by the column {chosen.column!r}, but {others[0].where} by "
                    f"{rival.column!r}. Correct the table, or choose with data.key_column (--key-column)."
                )
    return chosen


def unpadded(text: str) -> str:
    """An id without the zeros that spreadsheets strip, and without BIDS's prefix."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", text.removeprefix("sub-"))


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text)  # macOS stores the accents of a file name apart
    return re.sub(r"^(\./|/)+", "", text.replace("\\", "/").casefold()).rstrip("/")


def _tails(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _rows_by(items: list[Item], table: Table, role: str, column: str, classes: set[str]) -> list[list[Row]]:
    paths = {_plain(item.path) for item in items}
    index: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in table.rows:
        for value in _cell_spellings(row.cells.get(column, ""), role, column, paths):
            index[unpadded(value)][value.removeprefix("sub-")].append(row)
    readings = [[s for s in _spellings(item, role, column, classes) if unpadded(s) in index] for item in items]
    taken = ["".join(found[:1]).removeprefix("sub-") for found in readings]
    # Zeros in front count only where they tell two ids apart.
    rivals = Counter(map(unpadded, set(taken)))
    matches = []
    for spelling in taken:
        found = index.get(unpadded(spelling), {})
        alone = len(found) == rivals[unpadded(spelling)] == 1
        matches.append(next(iter(found.values())) if alone else found.get(spelling, []))
    if role != "path":
        _refuse_second_readings(items, taken, index, classes)
    return matches


def _cell_spellings(cell: str, role: str, column: str, paths: set[str]) -> set[str]:
    if not (value := _plain(cell)):
        return set()
    if role == "path":
        return {next((tail for tail in _tails(value) if tail in paths), value)}  # It may start above the data.
    known = recognise(cell)
    if "dataset" not in known or known["dataset"] == "BIDS":
        # NACC adds "ni" to its NIfTI folders.
        return {whole_id(value), *[f"{value}ni"] * (column == "scan" and value.startswith("mri"))}
    subject, visit = known["subject"].casefold(), known.get("visit", "").casefold()
    return {value, f"{subject}_{visit}", f"{subject}_"} if visit else {value, subject}


def _spellings(item: Item, role: str, column: str, classes: set[str]) -> Iterator[str]:
    """What a cell of the key column may hold for an item, most particular first."""
    path, subject = _plain(item.path), item.subject.casefold()
    if role == "path":
        yield from _tails(path)
        yield from _tails(_EXTENSION.sub("", path))
        if item.is_volume:
            yield from _tails(path.removesuffix(".hdr") + ".img")
        yield from (parent for parent in map(str, Path(path).parents) if parent != ".")
    elif role == "scan" and item.image_id:
        yield from (f"i{item.image_id}", item.image_id)
    elif column == "rid" and item.dataset not in ("", "BIDS"):
        yield item.roster
    else:
        for part in _parts(item, classes):
            starts = reversed([part[: word.end()] for word in _WORD.finditer(part)])
            yield from (start for start in starts if _is_whole(start, part, item))
        if subject and (role == "subject" or item.dataset != "AIBL"):
            yield from (f"{subject}_{item.visit.casefold()}", subject)


def _parts(item: Item, classes: set[str]) -> list[str]:
    *folders, name = _EXTENSION.sub("", _plain(item.path)).split("/")
    return [*(folder for folder in folders if folder not in classes), name]


def _is_whole(start: str, part: str, item: Item) -> bool:
    """Whether the start of a name may be an id. A piece of a known id is none, nor another number in its path."""
    subject = item.subject.casefold()
    if item.subject_from == "names" and subject in part:
        return subject in start and item.dataset != "AIBL"
    return not item.dataset or (start == part and not part.isdecimal())


def _refuse_second_readings(
    items: list[Item], taken: list[str], index: dict[str, dict[str, list[Row]]], classes: set[str]
) -> None:
    """In `07/0410.png` the first number may be a site. The second is a slice's only if it comes again elsewhere."""
    pairs, lone = {}, 0
    for item, first in zip(items, taken, strict=True):
        if first and not item.dataset:
            parts = [*_parts(item, classes), *[item.subject.casefold()] * (item.subject_from == "names")]
            words = (word for part in parts for word in (part, *_WORD.findall(part.removeprefix(first))))
            second = next((word for word in words if unpadded(first) != unpadded(word) in index), "")
            pairs[first, second] = item
            lone += not second
    firsts, seconds = (Counter(pair[side] for pair in pairs if pair[1]) for side in (0, 1))
    if lone > len(taken) / 2 or max(seconds.values(), default=2) > 1:
        return
    for (first, second), item in pairs.items():
        if second and (firsts[first] > 1 or (item.subject_from == "names" and second == item.subject.casefold())):
            one, other = (next(iter(index[unpadded(name)].values()))[0].where for name in (first, second))
            raise UserError(
                f"{item.path} could be {first!r} ({one}) or {second!r} ({other}). Give the table a path column."
            )


def _refuse_shared_rows(items: list[Item], found: Match) -> None:
    """Only a row that names a folder may stand for several files."""
    owners: dict[Row, Item] = {}
    for item, rows in zip(items, found.rows, strict=True):
        if rows and (other := owners.setdefault(rows[0], item)) is not item:
            value = rows[0].cells[found.column]
            if not unpadded(_plain(item.path)).startswith(unpadded(_plain(value)) + "/"):
                raise UserError(
                    f"{rows[0].where}: {value!r} fits both {other.path} and {item.path}. Give the whole path."
                )
