"""Which items make the cohort: one scan for each visit, and the classes and people that the params ask for."""

from collections import Counter, defaultdict

from neurosweep.cohort.config import DataConfig, Range
from neurosweep.cohort.item import ONLY_VISIT, Item, folded, kept
from neurosweep.cohort.labels import tables
from neurosweep.cohort.sources.discovery import PICTURES
from neurosweep.errors import UserError, closest
from neurosweep.imaging import sequences
from neurosweep.imaging.image import Image

_FEWEST_GREYS = 16
_AIR_IN_HOUNSFIELD = (-1100, -900)


def drop_other_images(items: list[Item], sequence: str | None) -> None:
    """Leave out what is not a scan of this sequence. Pictures stay whatever they show: someone chose to export them."""
    for item in kept(items):
        if not item.file.name.lower().endswith(PICTURES):
            item.left_out = _other_kind(item.sequence, sequence)
    pictures = [item for item in kept(items) if not item.is_volume]
    with_volume = {item.subject for item in items if item.is_volume} - {""}
    copies = [item for item in pictures if item.augmented]
    for item in copies if len(copies) < len(pictures) else []:
        item.left_out = "augmented copy: it would leak its original into another split"
    for item in pictures:
        if item.subject in with_volume:
            item.left_out = "preview of a volume"


def objection(item: Item, image: Image, sequence: str | None) -> str:
    """Why an item is left out once its pixels are known. They can speak against a volume that names no sequence."""
    values = image.values
    if values.min() == values.max():
        return "blank"
    if not item.is_volume or item.sequence:
        return ""
    sample = values.ravel()[:: 1 + values.size // 100_000]
    if len(set(sample.tolist())) < _FEWEST_GREYS:
        return _other_kind(sequences.MASK, sequence)
    if ((sample > _AIR_IN_HOUNSFIELD[0]) & (sample < _AIR_IN_HOUNSFIELD[1])).mean() > 0.1:
        return _other_kind(sequences.CT, sequence)
    return _other_kind(image.sequence, sequence)


def _other_kind(found: str | None, wanted: str | None) -> str:
    if found in sequences.NOT_ANATOMICAL:
        return sequences.NOT_ANATOMICAL[found]
    return f"another sequence: {found}, and data.sequence is {wanted}" if wanted and found not in (None, wanted) else ""


def one_scan_per_visit(items: list[Item], prefer: str | None) -> None:
    """Keep the best volume of each visit. One that names no sequence stays only where none that does is known."""

    def preferred(item: Item) -> bool:
        return bool(prefer and prefer.casefold() in f"{item.path} {item.description}".casefold())

    def order(item: Item) -> tuple[object, ...]:
        rank = sequences.rank(f"{item.path} {item.description}") if item.rank is None else item.rank
        acquired = item.series_number or int(item.image_id or 0)
        return not preferred(item), item.sequence is None, rank, item.source, acquired, item.path

    taken: dict[tuple[str, str], Item] = {}
    best: dict[tuple[str, int], Item] = {}
    for item in sorted((item for item in kept(items) if item.is_volume and (item.visit or item.subject)), key=order):
        first = best.setdefault((item.subject, item.source), item)
        # A volume without a session repeats one of its own delivery. In a later delivery it is a later visit.
        if item.visit and item.visit != ONLY_VISIT:
            first = taken.setdefault((item.subject, item.visit), item)
        elif not item.visit and (item.sequence or not first.sequence or preferred(item)):
            continue
        if first is not item:
            kind = "unknown sequence" if first.sequence and not item.sequence else "repeat or derived copy"
            item.left_out = f"{kind}: {first.path} is taken for this visit"


def choose_classes(items: list[Item], config: DataConfig, strict: bool) -> None:
    """Unify the spellings of each class, then drop and merge. `strict` refuses names that match no class."""
    # The first delivery's spelling wins, so that adding scans never renames a class.
    counts = Counter((item.source, item.label) for item in items if item.label)
    classes: dict[str, str] = {}
    for _, label in sorted(counts, key=lambda key: (key[0], -counts[key], key[1])):
        classes.setdefault(folded(label), label)
    merged = {folded(old): new for new, olds in config.merge.items() for old in olds}
    named = [old for olds in config.merge.values() for old in olds] + config.drop
    for name, count in Counter(map(folded, named)).items():
        if count > 1:
            raise UserError(f"data.merge and data.drop name the class {classes.get(name, name)!r} twice. Keep one.")
    for name in named if strict else []:
        if folded(name) not in classes:
            raise UserError(f"data.merge or data.drop: there is no class {name!r}. {closest(name, classes.values())}")
    renamed = classes | {folded(new): new for new in config.merge} | merged
    dropped = set(map(folded, config.drop))
    for item in kept(items):
        if not item.label:
            item.left_out = "no label"
        elif folded(item.label) in dropped:
            item.left_out = f"dropped class: {item.label}"
        else:
            item.label = renamed[folded(item.label)]


def select(items: list[Item], wanted: dict[str, list[str] | Range]) -> None:
    """Leave out the items that `data.select` does not ask for."""
    for heading, allowed in wanted.items():
        column = heading if heading in ("subject", "plane") else column_named(heading, items, "data.select")
        groups = defaultdict(list)
        for item in kept(items):
            groups[getattr(item, column) if column in ("subject", "plane") else item.columns.get(column, "")].append(
                item
            )
        for value, group in groups.items():
            if not _passes(value, allowed, f"data.select: the {column} of {group[0].path}"):
                for item in group:
                    item.left_out = f"not selected: its {column} is {value or 'empty'}"


def column_named(heading: str, items: list[Item], setting: str) -> str:
    """The name under which the items hold a column of the label table."""
    columns, column = {column for item in items for column in item.columns}, tables.column_name(heading)
    column = column if column in columns else next(iter(tables.roles_of([column])), column)
    if column not in columns:
        raise UserError(f"{setting}: the label table has no column {heading!r}. {closest(column, columns)}")
    return column


def _passes(value: str, allowed: list[str] | Range, where: str) -> bool:
    number = tables.number(value)
    if not isinstance(allowed, Range):
        same_number = number is not None and number in map(tables.number, allowed)
        return same_number or value.casefold() in map(str.casefold, allowed)
    if number is None:
        if value:
            raise UserError(f"{where} is {value!r}, and a range needs numbers. Correct the table, or list the values.")
        return False
    return allowed.holds(number)
