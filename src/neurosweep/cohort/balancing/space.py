"""Distances between blends of images, without their pixels.

A set of blends is a sparse matrix with one column per real image. With G the real images' Gram matrix, the inner
products of blends A and B are A G Bᵀ.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg.blas import ssyrk

from neurosweep.progress import progress

EXACT_LIMIT = 12_000  # Training images. Their Gram matrix takes 1.2 GB.
DIMENSIONS = 128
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
        varies = np.zeros(self.pixels.shape[1], bool)
        for row in self.rows:
            varies |= self.pixels[row] != self.pixels[self.rows[0]]
        columns = np.flatnonzero(varies)
        gram = np.zeros((len(self.rows),) * 2)
        triangle = np.zeros_like(gram, np.float32)
        for start in progress(range(0, len(columns), 1024), "Comparing images"):
            some = columns[start : start + 1024]
            chunk = self.pixels[self.rows, some[0] : some[-1] + 1].take(some - some[0], axis=1) - np.float32(128)
            gram += ssyrk(1, chunk.T, c=triangle.T, trans=1, overwrite_c=True).T
        for row in range(len(gram)):
            gram[row, row:] = gram[row:, row]
        return gram

    @cached_property
    def points(self) -> np.ndarray:
        """A fixed random projection of the images, which keeps distances approximately."""
        axes = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (self.pixels.shape[1], DIMENSIONS))
        starts = progress(range(0, len(self.rows), _BLOCK), "Projecting images")
        points = np.concatenate([self.pixels[self.rows[start : start + _BLOCK]] @ axes for start in starts])
        return points - points.mean(0)

    def distances(self, queries: sparse.csr_array, blends: sparse.csr_array) -> Iterator[np.ndarray]:
        """For blocks of queries, values (block, blends) that order each query's blends as their distances do."""
        queries, blends = queries[:, self.rows], blends[:, self.rows]
        starts = range(0, queries.shape[0], _BLOCK)
        if self.projected:
            points = (blends @ self.points).astype(np.float32)
            # With |b|²/2 as one more coordinate, a single product gives |b|²/2 - q·b.
            points = np.column_stack([-points, np.square(points).sum(1) / 2])
            asking = np.column_stack([queries @ self.points, np.ones(queries.shape[0])]).astype(np.float32)
            for start in progress(starts, "Finding neighbours"):
                yield asking[start : start + _BLOCK] @ points.T
        else:
            blocks = (blends[start : start + _BLOCK] for start in range(0, blends.shape[0], _BLOCK))
            half_norms = np.concatenate([block.multiply(block @ self.gram).sum(1) for block in blocks]) / 2
            for start in progress(starts, "Finding neighbours"):
                inner = blends @ (queries[start : start + _BLOCK] @ self.gram).T
                yield np.subtract(half_norms, inner.T, order="C")
