"""Which rows belong together in a breakdown by a column of the label table."""

import re

import numpy as np
import pandas as pd

MOST_GROUPS = 12
_IDENTIFIER = re.compile(r"(^|[^a-z])(r|pt|u|image|subject|patient)?id$|^(path|file|label|subject|scan|digest)$")


def groups(column: pd.Series, subjects: np.ndarray) -> dict[str, np.ndarray]:
    """A mask of rows for each group's name, in display order. Empty for a column that is constant or names people."""
    name = str(column.name).lower()
    text = column.astype("string").fillna("").str.strip().reset_index(drop=True)
    numbers = pd.to_numeric(text, errors="coerce").astype(float).replace([np.inf, -np.inf], np.nan)
    given = text != ""
    if _IDENTIFIER.search(name) or text.nunique() < 2:
        return {}
    # A few entries such as "n/a" do not make a numeric column text. Sites are often numbered.
    if name != "site" and numbers[given].notna().mean() > 0.8 and (name == "age" or numbers.nunique() > 6):
        masks, given = _decades(numbers) if name == "age" else _quartiles(numbers), numbers.notna()
    else:
        people = pd.Series(subjects)[given].groupby(text[given]).nunique()
        if len(people) > max(2, len(set(subjects)) / 2):
            return {}
        common = sorted(people.nlargest(MOST_GROUPS).index)
        masks = {value: text == value for value in common} | {"(other)": given & ~text.isin(common)}
    return {key: mask.to_numpy(bool) for key, mask in (masks | {"(missing)": ~given}).items() if mask.any()}


def _decades(years: pd.Series) -> dict[str, pd.Series]:
    start = years // 10 * 10
    return {f"{low:g}–{low + 9:g}": start == low for low in sorted(start.dropna().unique())}


def _quartiles(numbers: pd.Series) -> dict[str, pd.Series]:
    band = pd.qcut(numbers, 4, labels=False, duplicates="drop")
    return {f"{part.min():g} to {part.max():g}": band == key for key, part in numbers.groupby(band)}
