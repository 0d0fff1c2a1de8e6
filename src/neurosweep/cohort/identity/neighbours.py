"""Nearest neighbours among unit vectors, in time that grows with their number and not with its square."""

import numpy as np
from scipy import sparse

from neurosweep.progress import progress

_CELL = 512
_PROBES = 12
_BATCH = 2048


def nearest(vectors: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the `count` other rows with the largest dot product, and those products, largest first.

    Rows are dealt into cells by k-means, and each is compared with its nearest cells only. Up to 6,144 rows that is
    all of them. A place that stays empty holds the row itself, with a product of -1.
    """
    size = len(vectors)
    probed = _nearest_cells(vectors)
    rows = np.repeat(np.arange(size, dtype=np.int32)[:, None], count, axis=1)
    products = np.full((size, count), -1, np.float32)
    for cell in progress(np.unique(probed[:, 0]), "Comparing images", unit="groups"):
        members = np.flatnonzero(probed[:, 0] == cell).astype(np.int32)
        visitors = np.flatnonzero((probed == cell).any(axis=1))
        block = vectors[members].T
        for batch in np.split(visitors, range(_BATCH, len(visitors), _BATCH)):
            found = np.where(batch[:, None] == members, -2, vectors[batch] @ block)
            found = np.hstack([products[batch], found])
            named = np.hstack([rows[batch], np.broadcast_to(members, (len(batch), len(members)))])
            best = np.argpartition(-found, count - 1, axis=1)[:, :count]
            rows[batch], products[batch] = np.take_along_axis(named, best, 1), np.take_along_axis(found, best, 1)
    order = np.argsort(-products, axis=1, kind="stable")
    return np.take_along_axis(rows, order, 1), np.take_along_axis(products, order, 1)


def _nearest_cells(vectors: np.ndarray) -> np.ndarray:
    size, mean = len(vectors), vectors.mean(axis=0)
    centres = vectors[::_CELL]
    for _ in range(4):
        # Without the mean taken off, a few cells near it would hold most of the rows.
        centres = centres - mean
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-9
        order = np.argsort(mean @ centres.T - vectors @ centres.T, axis=1)[:, :_PROBES]
        home = sparse.csr_array((np.ones(size, np.float32), (order[:, 0], np.arange(size))), (len(centres), size))
        centres = home @ vectors / np.maximum(home.sum(axis=1), 1)[:, None]
    return order
