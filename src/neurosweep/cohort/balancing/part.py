"""What a balancer is given: the training part, in a form that imbalanced-learn resamples into a plan."""

import copy
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from imblearn.under_sampling import TomekLinks
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.neighbors import NearestNeighbors

from neurosweep.cohort.balancing.space import Space
from neurosweep.errors import UserError


@dataclass(frozen=True)
class Part:
    """The training images of one fold."""

    rows: np.ndarray  # Of the image array.
    labels: np.ndarray  # One for each of `rows`.
    subjects: np.ndarray  # One integer for each image of the array.
    space: Space
    other_subjects: bool = False
    same_subject: list[np.ndarray] = field(default_factory=list)  # For each neighbour found, whether it was.

    def unchanged(self) -> pd.DataFrame:
        return pd.DataFrame({"first": self.rows, "second": self.rows, "weight": 0.0, "label": self.labels})

    def neighbours(self, k: int) -> "Neighbours":
        """What to give a sampler in place of the number k."""
        return Neighbours(self, k + 1)

    def resample(self, sampler: Any) -> pd.DataFrame:
        """The plan that an imbalanced-learn sampler makes. Given rows of an identity matrix, it returns the blends."""
        identity = sparse.eye_array(len(self.subjects), format="csr")[self.rows]
        blends, labels = sampler.fit_resample(identity, self.labels)
        if _searches_alone(sampler):
            raise UserError(
                f"{type(sampler).__name__} looked for neighbours by itself, without the pixels. "
                "Give it part.neighbours(k) wherever it takes a number of neighbours."
            )
        first, second, weight = _ends(sparse.csr_array(blends))
        return pd.DataFrame({"first": first, "second": second, "weight": weight, "label": labels})


def _searches_alone(fitted: BaseEstimator) -> bool:
    inside = (each for each in vars(fitted).values() if isinstance(each, BaseEstimator))
    return isinstance(fitted, NearestNeighbors | TomekLinks) or any(map(_searches_alone, inside))


def _ends(blends: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each blend's nearer image, its other image, and the other's weight (at most 0.5)."""
    start, end = blends.indptr[:-1], blends.indptr[1:] - 1
    if (end - start > 1).any():
        raise UserError("The balancer mixes more than two images, which a plan cannot hold. Use a SMOTE-like sampler.")
    near, far = np.where(blends.data[start] >= blends.data[end], (start, end), (end, start))
    return blends.indices[near], blends.indices[far], np.where(near == far, 0, blends.data[far])


class Neighbours(BaseEstimator):
    """Stands in for scikit-learn's NearestNeighbors, on blends. As there, a query's first neighbour is itself."""

    def __init__(self, part: Part, n_neighbors: int, n_jobs: int | None = None) -> None:
        self.part, self.n_neighbors, self.n_jobs = part, n_neighbors, n_jobs

    def __sklearn_clone__(self) -> Self:
        return copy.copy(self)  # A deep copy would duplicate the images and the Gram matrix.

    def fit(self, blends: Any, labels: Any = None) -> Self:
        self.blends_ = sparse.csr_array(blends)
        return self

    def _people(self, blends: sparse.csr_array) -> np.ndarray:
        """(n, 2): a blend is both of its people."""
        return self.part.subjects[np.column_stack(_ends(blends)[:2])]

    def kneighbors(self, queries: Any, return_distance: bool = False) -> np.ndarray:
        """Where there are too few candidates, the last one found repeats: a class of one image is copied."""
        queries = sparse.csr_array(queries)
        asking, people = self._people(queries), self._people(self.blends_)
        exclude = self.part.other_subjects and people.min() < people.max()
        found: list[np.ndarray] = []
        for block in self.part.space.distances(queries, self.blends_):
            each = np.arange(len(block))
            nearest = [block.argmin(1)]
            if exclude:
                start = sum(map(len, found))
                for own in asking[start : start + len(block)].T:
                    block[(own[:, None] == people[:, 0]) | (own[:, None] == people[:, 1])] = np.inf
            # For a few neighbours, repeated argmin is quicker than a partition, and breaks ties the same way always.
            for _ in range(max(min(self.n_neighbors, len(people)) - 1, 1)):
                block[each, nearest[-1]] = np.inf
                closest = block.argmin(1)
                nearest.append(np.where(np.isinf(block[each, closest]), nearest[-1], closest))
            found.append(np.column_stack(nearest))
        neighbours = np.concatenate(found)
        self.part.same_subject.append((people[neighbours[:, 1:], :, None] == asking[:, None, None]).any((2, 3)).ravel())
        return neighbours

    def kneighbors_graph(self) -> None:
        """imbalanced-learn recognises a neighbours estimator by this attribute, and never calls it."""
