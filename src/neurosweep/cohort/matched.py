"""`data.match`: a cohort whose classes are alike in some columns of the label table."""

import numpy as np
import pandas as pd

from neurosweep.cohort.item import Item, kept
from neurosweep.cohort.labels.tables import number
from neurosweep.cohort.selection import column_named

_CALIPER, _FEWEST_NUMBERS, _UNMATCHED = 0.25, 6, 1e6


def match_classes(items: list[Item], headings: list[str]) -> None:
    """Keep the people of the smallest class who have a partner in every other class, and those partners.

    Partners have equal text, and numbers within a quarter of a standard deviation. A person counts by their first scan.
    """
    from scipy.optimize import linear_sum_assignment

    columns = [column_named(heading, items, "data.match") for heading in headings]
    first = {item.subject or item.path: item for item in reversed(kept(items))}
    table = pd.DataFrame([[item.columns.get(c, "") for c in columns] for item in first.values()], list(first))
    table = table[(table != "").all(axis=1)].sort_index()
    distances = np.zeros((len(table), len(table)))
    for heading, (_, text) in zip(columns, table.items(), strict=True):
        values = text.map(number).astype(float)
        if values.notna().all() and heading != "site" and (heading == "age" or values.nunique() > _FEWEST_NUMBERS):
            gaps = abs(np.subtract.outer(*[values.to_numpy()] * 2)) / (values.std() or 1)
            distances += np.where(gaps > _CALIPER, _UNMATCHED, gaps)
        else:
            distances += _UNMATCHED * np.not_equal.outer(*[pd.factorize(text)[0]] * 2)
    labels = np.array([first[person].label for person in table.index])
    anchors, *others = sorted((np.flatnonzero(labels == label) for label in np.unique(labels)), key=len) or [labels]
    sets = np.array([anchors], int)
    for other in others:
        rows, partners = linear_sum_assignment(costs := distances[np.ix_(sets[0], other)])
        sets = np.vstack([sets[:, rows], other[partners]])[:, costs[rows, partners] < _UNMATCHED]
    matched = set(table.index[sets.ravel()])
    for item in kept(items):
        if (item.subject or item.path) not in matched:
            item.left_out = f"not matched: no partner of the same {' and '.join(columns)} in another class"
