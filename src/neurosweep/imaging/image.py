"""A slice or a volume in memory."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Image:
    """Grey float32 values.

    A slice has axes (row, column) and values in [0, 1], where 1 is the brightest that its file format can hold.
    A volume has axes that grow towards right, anterior and superior, and keeps the scanner's units.
    """

    values: np.ndarray
    affine: np.ndarray | None = None
    """For a volume, the 4×4 map from voxel indices to RAS millimetres."""
    sequence: str | None = None
    """What the header says the sequence is (T1, T2, FLAIR, ...), where it says so."""

    @property
    def is_volume(self) -> bool:
        return self.values.ndim == 3
