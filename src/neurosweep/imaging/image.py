"""A slice or a volume in memory."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Image:
    """Grey float32 values.

    A slice has axes (row, column) and values in [0, 1], where 1 is the brightest that 8 bits can hold or `white`.
    A volume has axes that grow towards right, anterior and superior, and keeps the scanner's units.
    """

    values: np.ndarray
    affine: np.ndarray | None = None
    """For a volume, the 4×4 map from voxel indices to RAS millimetres."""
    sequence: str | None = None
    """What the header says the sequence is (T1, T2, FLAIR, ...), where it says so."""
    mask: np.ndarray | None = None
    """True inside the brain, once a step has stripped the skull."""
    tissue: np.ndarray | None = None
    """1 for CSF, 2 for grey and 3 for white matter, once a step has segmented the brain."""
    grey: bool = False
    """Whether the values are each voxel's share of grey matter, and no longer intensities."""
    fit: float | None = None
    """Correlation with the MNI template, once a step has made `affine` lead to MNI millimetres."""
    white: float = 0
    """For a slice in a scanner's units, the stored value that was scaled to 1."""
    level: float = 0
    """For a slice, the usual intensity of the head in its scan, where that is known."""
    hashed: np.ndarray | None = None
    """The values that its digest is taken of, where they are not `values`."""

    @property
    def content(self) -> np.ndarray:
        return self.values if self.hashed is None else self.hashed

    @property
    def is_volume(self) -> bool:
        return self.values.ndim == 3

    @property
    def to_world(self) -> np.ndarray:
        """The affine, for code that takes only volumes."""
        assert self.affine is not None
        return self.affine

    @property
    def spacing(self) -> np.ndarray:
        """A voxel's edges in millimetres. A slice has no scale, and counts in pixels."""
        return np.ones(2) if self.affine is None else np.linalg.norm(self.affine[:3, :3], axis=0)
