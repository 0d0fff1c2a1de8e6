"""Whom a model has seen, as a set of marks that name nobody.

A mark is an image's content digest, or its sketch: 256 bits that stay nearly the same when the image is resized or
recompressed. Bundles hold their marks in `seen.json`, and weights files in their metadata.
"""

from collections.abc import Collection
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

# Resized or recompressed copies differ in about 4 to 35 bits, and real strangers in 68 or more.
_BITS, _MOST_DIFFERENT, _BATCH = 256, 36, 2048


def sketches(details: np.ndarray) -> list[str]:
    """The signs of fixed random projections of each row, in hex."""
    return [bits.tobytes().hex() for bits in np.packbits(details @ _projection(details.shape[1]) > 0, axis=1)]


def marks_of(items: "pd.DataFrame") -> set[str]:
    return {*items["digest"], *items.get("sketch", ())}


def seen_subjects(items: "pd.DataFrame", marks: Collection[str]) -> set[str]:
    """The people with an image among the marks, or with a scan of which half the images are copies of marked ones."""
    seen = items["digest"].isin(marks)
    if "sketch" in items and (known := [mark for mark in marks if len(mark) == _BITS // 4]) and len(items):
        theirs, ours = _signs(known), _signs(items["sketch"])
        closest = [(ours[start : start + _BATCH] @ theirs.T).max(axis=1) for start in range(0, len(ours), _BATCH)]
        copied = items.assign(copied=np.concatenate(closest) >= _BITS - 2 * _MOST_DIFFERENT)
        seen |= copied.groupby("scan")["copied"].transform("mean") >= 0.5
    return set(items.loc[seen, "subject"])


@cache
def _projection(size: int) -> np.ndarray:
    # The legacy generator's stream is the same in every NumPy release.
    return np.random.RandomState(0).choice(np.array([-1, 1], np.float32), (size, _BITS))


def _signs(marks: Collection[str]) -> np.ndarray:
    bits = np.unpackbits(np.frombuffer(bytes.fromhex("".join(marks)), np.uint8))
    return bits.reshape(-1, _BITS) * np.float32(2) - 1
