"""Finding each item's row of a label table, by path, by scan id or by subject."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from neurosweep.cohort import names, tables
from neurosweep.cohort.items import Item
from neurosweep.cohort.tables import Row, Table
from neurosweep.errors import UserError

_EXTENSION = re.compile(r"\.(jpe?g|png|tiff?|bmp|webp|nii|hdr|img|dcm)(\.gz)?$")


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text)  # macOS stores the accents of a file name apart
    return re.sub(r"^(\./|/)+", "", text.replace("\\", "/").casefold()).rstrip("/")


def _unpadded(text: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", text.removeprefix("sub-"))


def _tails(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _spellings(item: Item, key: str, classes: set[str]) -> Iterator[str]:
    """What a cell of the key column may hold for an item, most particular first."""
    path = _plain(item.path)
    if key == "path":
        yield from _tails(path)
        yield from _tails(_EXTENSION.sub("", path))
        if item.is_volume:
            yield from _tails(path.removesuffix(".hdr") + ".img")
        yield from (parent for parent in map(str, Path(path).parents) if parent != ".")
        return
    if key == "scan" and item.image_id:
        yield from (f"i{item.image_id}", item.image_id)
        return
    *folders, name = _EXTENSION.sub("", path).split("/")
    for part in [*(folder for folder in folders if folder not in classes), name]:
        yield from reversed([part[: word.end()] for word in re.finditer(r"[^\W_]+", part)])
    yield from (f"{item.subject}_{item.visit}".casefold(), *([item.subject.casefold()] if item.subject else []))


def match(items: list[Item], table: Table) -> tuple[str, list[list[Row]]]:
    """The most particular key column that matches anything, and each item's rows."""
    keys = [key for key in tables.KEYS if key in table.roles]
    paths = {_plain(item.path) for item in items}
    # A class folder named 1 is not subject 1. Folders are classes unless the table's labels say otherwise.
    classes = {item.label.casefold() for item in items} - {""}
    if "label" in table.roles and not classes <= {table.get(row, "label").casefold() for row in table.rows}:
        classes = set()
    for key in keys:
        # Spreadsheets strip the zeros from the front of an id. They count only where they tell two ids apart.
        rows: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
        for row in table.rows:
            if value := _plain(table.get(row, key)):
                value = next((tail for tail in _tails(value) if tail in paths), value)  # may start above the data
                rows[_unpadded(value)][value].append(row)
        taken = [next((s for s in _spellings(item, key, classes) if _unpadded(s) in rows), "") for item in items]
        rivals = Counter(map(_unpadded, set(taken)))
        matches = []
        for spelling in taken:
            found = rows.get(_unpadded(spelling), {})
            alone = len(found) == rivals[_unpadded(spelling)] == 1
            matches.append(next(iter(found.values())) if alone else found.get(spelling, []))
        if key == "path":
            _refuse_shared_rows(items, matches, table)
        if any(matches):
            return key, matches
    return keys[0], matches


def row_for(item: Item, rows: list[Row], table: Table, key: str, days: dict[str, str]) -> Row | None:
    """Of several rows for one person, the one for the item's visit."""
    if len(rows) > 1 and key == "subject":
        visit = _visit(item.visit)
        same_visit = [row for row in rows if visit and _visit(table.get(row, "visit")) == visit]
        rows = same_visit or [row for row in rows if days.get(table.get(row, "date")) == item.date] or rows
    for other in rows[1:]:
        for role in ("label", "subject"):
            first, second = table.get(rows[0], role), table.get(other, role)
            if names.fold(first) != names.fold(second):
                raise UserError(
                    f"{other.where}: {item.path} has the {role} {second!r} here and {first!r} in {rows[0].where}. "
                    "Give each scan one row, by its path, or give dated diagnoses as data.diagnoses."
                )
    return rows[0] if rows else None


def _visit(text: str) -> str:
    return _unpadded(re.sub(r"^(ses-|mr)", "", text.casefold()))


def _refuse_shared_rows(items: list[Item], matches: list[list[Row]], table: Table) -> None:
    """Only a row that names a folder may stand for several files."""
    owners: dict[int, Item] = {}
    for item, rows in zip(items, matches, strict=True):
        if rows and (other := owners.setdefault(id(rows[0]), item)) is not item:
            value = table.get(rows[0], "path")
            if not _unpadded(_plain(item.path)).startswith(_unpadded(_plain(value)) + "/"):
                raise UserError(
                    f"{rows[0].where}: {value!r} fits both {other.path} and {item.path}. Give the whole path."
                )
