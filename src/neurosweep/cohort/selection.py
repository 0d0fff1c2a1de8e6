"""Which items make the cohort: one scan for each visit, and the classes and people that the params ask for."""

from collections import Counter, defaultdict

from neurosweep.cohort import names, tables
from neurosweep.cohort.config import DataConfig, Range
from neurosweep.cohort.items import Item
from neurosweep.errors import UserError, closest
from neurosweep.imaging import sequences


def kept(items: list[Item]) -> list[Item]:
    return [item for item in items if not item.left_out]


def drop_other_sequences(items: list[Item], sequence: str | None) -> None:
    """A volume that names no sequence stays. Pictures stay too: someone chose them when exporting."""
    for item in kept(items):
        if not item.is_volume:
            continue
        if item.sequence == sequences.LOCALISER:
            item.left_out = "localiser"
        elif sequences.is_mask(item.file.name):
            item.left_out = "mask or segmentation"
        elif sequence and item.sequence not in (None, sequence):
            item.left_out = f"another sequence: {item.sequence}, and data.sequence is {sequence}"


def drop_side_pictures(items: list[Item]) -> None:
    """Augmented copies that lie beside their originals, and previews that lie beside a subject's volumes."""
    pictures = [item for item in kept(items) if not item.is_volume]
    with_volume = {item.subject for item in items if item.is_volume} - {""}
    copies = [item for item in pictures if item.augmented]
    for item in copies if len(copies) < len(pictures) else []:
        item.left_out = "augmented copy: it would leak its original into another split"
    for item in pictures:
        if item.subject in with_volume:
            item.left_out = "preview of a volume"


def one_scan_per_visit(items: list[Item], prefer: str | None) -> None:
    def order(item: Item) -> tuple[bool, bool, int, int, int, str]:
        text = f"{item.path} {item.description}"
        preferred = bool(prefer and prefer.casefold() in text.casefold())
        acquired = item.series_number or int(item.image_id or 0)
        return not preferred, item.sequence is None, sequences.rank(text), item.source, acquired, item.path

    taken: dict[tuple[str, str], Item] = {}
    for item in sorted((item for item in kept(items) if item.is_volume and item.visit), key=order):
        # Without a session in its name, a later delivery is a later visit.
        visit = str(item.source) if item.visit == "only" else item.visit
        if (first := taken.setdefault((item.subject, visit), item)) is not item:
            item.left_out = f"repeat or derived copy: {first.path} is taken for this visit"


def choose_classes(items: list[Item], config: DataConfig, strict: bool) -> None:
    """Unify the spellings of each class, then drop and merge. `strict` refuses names that match no class."""
    # The first delivery's spelling wins, so that adding scans never renames a class.
    counts = Counter((item.source, item.label) for item in items if item.label)
    classes: dict[str, str] = {}
    for _, label in sorted(counts, key=lambda key: (key[0], -counts[key], key[1])):
        classes.setdefault(names.fold(label), label)
    merged = {names.fold(old): new for new, olds in config.merge.items() for old in olds}
    named = [old for olds in config.merge.values() for old in olds] + config.drop
    for name, count in Counter(map(names.fold, named)).items():
        if count > 1:
            raise UserError(f"data.merge and data.drop name the class {classes.get(name, name)!r} twice. Keep one.")
    for name in named if strict else []:
        if names.fold(name) not in classes:
            raise UserError(f"data.merge or data.drop: there is no class {name!r}. {closest(name, classes.values())}")
    renamed = classes | {names.fold(new): new for new in config.merge} | merged
    dropped = set(map(names.fold, config.drop))
    for item in kept(items):
        if not item.label:
            item.left_out = "no label"
        elif names.fold(item.label) in dropped:
            item.left_out = f"dropped class: {item.label}"
        else:
            item.label = renamed[names.fold(item.label)]


def select(items: list[Item], wanted: dict[str, list[str] | Range]) -> None:
    columns = {"subject"} | {column for item in items for column in item.columns}
    for heading, allowed in wanted.items():
        column = tables.column_name(heading)
        column = column if column in columns else next(iter(tables.roles_of([column])), column)
        if column not in columns:
            raise UserError(f"data.select: the label table has no column {heading!r}. {closest(column, columns)}")
        groups = defaultdict(list)
        for item in kept(items):
            groups[item.subject if column == "subject" else item.columns.get(column, "")].append(item)
        for value, group in groups.items():
            if not _passes(value, allowed, f"data.select: the {column} of {group[0].path}"):
                for item in group:
                    item.left_out = f"not selected: its {column} is {value or 'empty'}"


def _passes(value: str, allowed: list[str] | Range, where: str) -> bool:
    number = tables.number(value)
    if not isinstance(allowed, Range):
        same_number = number is not None and number in map(tables.number, allowed)
        return same_number or value.casefold() in map(str.casefold, allowed)
    if number is None:
        if value:
            raise UserError(f"{where} is {value!r}, and a range needs numbers. Correct the table, or list the values.")
        return False
    return (allowed.min is None or number >= allowed.min) and (allowed.max is None or number <= allowed.max)
