"""Distances between blends of images, without their pixels.

A set of blends is a sparse matrix with one column per real image. With G the real images' Gram matrix, the inner
products of blends A and B are A G Bᵀ.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from neurosweep.progress import progress

EXACT_LIMIT = 12_000  # Training images. Their Gram matrix takes 1.2 GB.
DIMENSIONS = 256
_BLOCK = 256


class Space:
    """Euclidean distances among blends of `images[rows]`. Nothing is computed until a balancer asks."""

    def __init__(self, images: np.ndarray, rows: np.ndarray) -> None:
        self.pixels, self.rows = np.asarray(images).reshape(len(images), -1), rows
        self.projected = len(rows) > EXACT_LIMIT

    @cached_property
    def gram(self) -> np.ndarray:
        """Exact, so that plans are the same on every machine.

        Centred pixels are at most 2⁷, so a sum of 2¹⁰ products is an integer that float32 holds without rounding.
        Moving the origin changes no distance, and neither does leaving out a pixel that never varies.
        """
        gram = np.zeros((len(self.rows),) * 2)
        varies = np.zeros(self.pixels.shape[1], bool)
        for row in self.rows:
            varies |= self.pixels[row] != self.pixels[self.rows[0]]
        columns = np.flatnonzero(varies)
        product = np.empty_like(gram, np.float32)
        for start in progress(range(0, len(columns), 1024), "Comparing images"):
            chunk = self.pixels[np.ix_(self.rows, columns[start : start + 1024])] - np.float32(128)
            gram += np.matmul(chunk, chunk.T, out=product)
        return gram

    @cached_property
    def points(self) -> np.ndarray:
        """A fixed random projection of the images, which keeps distances approximately."""
        axes = np.random.default_rng(0).choice(np.float32([-1, 1]), (self.pixels.shape[1], DIMENSIONS))
        starts = progress(range(0, len(self.rows), _BLOCK), "Projecting images")
        points = np.concatenate([self.pixels[self.rows[start : start + _BLOCK]] @ axes for start in starts])
        return points - points.mean(0)

    def distances(self, queries: sparse.csr_array, blends: sparse.csr_array) -> Iterator[np.ndarray]:
        """For blocks of queries, values (block, blends) that order each query's blends as their distances do."""
        queries, blends = queries[:, self.rows], blends[:, self.rows]
        starts = progress(range(0, queries.shape[0], _BLOCK), "Finding neighbours")
        if self.projected:
            points = (blends @ self.points).astype(np.float32)
            half_norms = np.square(points).sum(1) / 2
            for start in starts:
                inner = (queries[start : start + _BLOCK] @ self.points).astype(np.float32) @ points.T
                yield np.subtract(half_norms, inner, out=inner)
        else:
            blocks = (blends[start : start + _BLOCK] for start in range(0, blends.shape[0], _BLOCK))
            half_norms = np.concatenate([block.multiply(block @ self.gram).sum(1) for block in blocks]) / 2
            for start in starts:
                inner = blends @ (queries[start : start + _BLOCK] @ self.gram).T
                yield np.subtract(half_norms, inner.T, order="C")
