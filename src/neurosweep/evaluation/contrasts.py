"""Comparisons in a grid, as weights on its combinations.

Only combinations that agree on every other axis are compared, so a missing one cannot pass for an effect. `codes` is
(combinations, axes): each combination's value on each axis, as an integer.
"""

from itertools import combinations

import numpy as np


def design(codes: np.ndarray, order: int) -> np.ndarray:
    """Indicator columns for every value (order 1), or every pair of values too (order 2)."""
    terms = [list(axes) for n in range(1, order + 1) for axes in combinations(range(codes.shape[1]), n)]
    cells = [_numbered(codes[:, term]) for term in terms]
    return np.hstack([np.ones((len(codes), 1)), *(np.eye(cell.max() + 1)[cell] for cell in cells)])


def best_values(codes: np.ndarray, merit: np.ndarray) -> list[int]:
    """For each axis, the value with the most merit once the other axes are allowed for."""
    fitted = np.linalg.lstsq(design(codes, 1), merit)[0][1:]
    return [int(part.round(10).argmax()) for part in np.split(fitted, np.cumsum(codes.max(axis=0) + 1))[:-1]]


def main(codes: np.ndarray, axis: int, value: int, reference: int) -> np.ndarray | None:
    """A value minus the reference value. None when no two combinations differ in only that."""
    rest = _numbered(np.delete(codes, axis, axis=1))
    sign = (codes[:, axis] == value).astype(float) - (codes[:, axis] == reference)
    matched = np.bincount(rest, np.abs(sign)) == 2
    return sign * matched[rest] / matched.sum() if matched.any() else None


def interactions(codes: np.ndarray, first: int, second: int) -> dict[tuple[int, int], np.ndarray]:
    """For values (a, b): how much more a gains over the other values of its axis with b than without it."""
    place = (codes[:, first], codes[:, second], _numbered(np.delete(codes, [first, second], axis=1)))
    present = np.zeros([index.max() + 1 for index in place])
    present[place] = 1
    found = {}
    # On an axis with two values, the second comparison is the first with its sign changed.
    for a, b in np.ndindex(*(1 if size == 2 else size for size in present.shape[:2])):
        squares = present * present[a] * present[:, b, None] * present[a, b]
        squares[a] = squares[:, b] = 0
        if squares.any():
            weights = squares.copy()
            weights[a], weights[:, b] = -squares.sum(axis=0), -squares.sum(axis=1)
            weights[a, b] = squares.sum(axis=(0, 1))
            found[a, b] = weights[place] / squares.sum()
    return found


def _numbered(rows: np.ndarray) -> np.ndarray:
    seen: dict[tuple[int, ...], int] = {}
    return np.array([seen.setdefault(tuple(row), len(seen)) for row in rows.tolist()])
