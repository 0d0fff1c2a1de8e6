"""The MNI ICBM152 2009a template that nilearn ships (Fonov et al. 2011)."""

import functools
import importlib.metadata
from typing import Literal

import nibabel
import numpy as np
from nibabel.affines import from_matvec

from neurosweep.imaging.grids import signed_distance
from neurosweep.imaging.image import Image


@functools.cache
def template(kind: Literal["t1", "gm", "wm"]) -> Image:
    """The brain without a skull, or its grey or white matter probabilities, at 1 mm and in [0, 1]."""
    # Importing nilearn takes seconds, and only its file is needed.
    name = f"nilearn/datasets/data/mni_icbm152_{kind}_tal_nlin_sym_09a_converted.nii.gz"
    file = nibabel.load(str(importlib.metadata.distribution("nilearn").locate_file(name)))
    values = file.get_fdata(dtype=np.float32)
    return Image(values / values.max(), file.affine)


@functools.cache
def height() -> Image:
    """Millimetres above the surface of the template's brain, negative inside it, with a margin for a skull."""
    brain = np.pad(template("t1").values[::2, ::2, ::2] > 0, [(0, 0), (0, 0), (12, 0)])
    return Image(signed_distance(brain, 2), template("t1").to_world @ from_matvec(2 * np.eye(3), (0, 0, -24)))
