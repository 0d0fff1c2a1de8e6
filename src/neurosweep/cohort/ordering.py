"""Classes as stages: their order, and numeric labels that need bins."""

import re
from collections.abc import Collection
from itertools import pairwise

from neurosweep.cohort.config import DataConfig, Range
from neurosweep.cohort.item import Item, folded, kept
from neurosweep.cohort.labels.tables import number
from neurosweep.errors import UserError, closest
from neurosweep.imaging.sequences import words

_MOST_NUMERIC_CLASSES = 6
# A name's first match counts. Its number is its place, from healthy to most impaired.
_STAGES = [
    (words(r"non? ?(dement|impair)\w*|cn|nc|hc|nl|controls?|normal|healthy"), 0),
    (words(r"smc|scd"), 1),
    (words(r"impaired not mci"), 2),
    (words(r"e ?mci|early mci"), 3),
    (words(r"l ?mci|late mci"), 5),
    (words(r"mci|very ?mild\w*|mild cognitive\w*"), 4),
    (words(r"mild\w*"), 6),
    (words(r"moderate\w*"), 8),
    (words(r"severe\w*"), 9),
    (words(r"ad|dement\w*|alzheimer\w*|impaired"), 7),
]


def ordered_classes(labels: Collection[str], config: DataConfig, strict: bool) -> tuple[list[str], bool]:
    """The classes in the order that `data.order` asks for, and whether that is an order of stages."""
    classes = sorted(labels)
    if config.order == "auto":
        places = [number(name) if all(number(c) is not None for c in classes) else _stage(name) for name in classes]
    else:
        given = list(map(folded, config.order))
        places = [given.index(folded(name)) if folded(name) in given else None for name in classes]
        if strict and given and None in places:
            missing = classes[places.index(None)]
            raise UserError(f"data.order leaves out the class {missing!r}. {closest(missing, config.order)}")
    if None in places or len(set(places)) < len(places):
        return classes, False
    return [name for _, name in sorted(zip(places, classes, strict=True))], True


def apply_bins(items: list[Item], bins: dict[str, Range] | list[float], strict: bool) -> None:
    """Replace each numeric label by the name of its bin. `strict` refuses other labels."""
    ranges = bins if isinstance(bins, dict) else _between(sorted(set(bins)))
    for item in (item for item in kept(items) if item.label and bins):
        if (value := number(item.label)) is None:
            if not strict:
                continue
            raise UserError(f"data.bins needs numbers, but {item.path} has the label {item.label!r}.")
        names = [name for name, limits in ranges.items() if limits.holds(value)]
        if len(names) > 1 and isinstance(bins, dict):
            raise UserError(f"data.bins: {item.label} lies in both {names[0]} and {names[1]}. Both ends count.")
        if names:
            item.label = names[-1]
        else:
            item.left_out = f"outside the bins: {item.label}"


def numeric_problem(labels: Collection[str], config: DataConfig) -> str:
    """Why these labels look like a score and not like classes, if they do."""
    numbers = [value for label in labels if (value := number(label)) is not None]
    if len(numbers) <= _MOST_NUMERIC_CLASSES or (config.order != "auto" and config.order):
        return ""
    return (
        f"The labels are {len(numbers)} numbers from {min(numbers):.10g} to {max(numbers):.10g}, which looks like a "
        "score. Make classes of it with data.bins, as in {Impaired: {max: 23}, Normal: {min: 24}}, or list them in "
        "data.order if they are classes."
    )


def _stage(name: str) -> float | None:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", name)
    if limit := re.fullmatch(r"(under|from) (\S+)( to under \S+)?", name):  # The names of bins
        return number(limit[2]) if limit[1] == "from" else float("-inf")
    return next((place for pattern, place in _STAGES if pattern.search(spaced)), None)


def _between(cuts: list[float]) -> dict[str, Range]:
    """A cut belongs to the bin above it, which is the later one here."""
    inner = {f"from {low:g} to under {high:g}": Range(min=low, max=high) for low, high in pairwise(cuts)}
    return (
        {f"under {cuts[0]:g}": Range(max=cuts[0]), **inner, f"from {cuts[-1]:g}": Range(min=cuts[-1])} if cuts else {}
    )
