"""Correcting the slow drift in brightness that a scanner's coils cause."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from neurosweep.imaging.brain_masks import foreground
from neurosweep.imaging.grids import coarsen, regrid
from neurosweep.imaging.image import Image


def correct_bias(image: Image) -> Image:
    """Divide by the field that N4 (Tustison et al. 2010) finds in the brain, or in the head if it is not stripped."""
    edge = (image.spacing * image.values.shape).max() / 60
    mask = foreground(image.values) if image.mask is None else image.mask
    values = coarsen(image, edge).values
    inside = (coarsen(replace(image, values=mask.astype(np.float32)), edge).values > 0.9) & (values > 0)
    if not inside.any() or min(inside.shape) < 2:
        return image
    # The filters inside N4 take the global count, and their sums vary with it: serving must repeat training's pixels.
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.SetMaximumNumberOfIterations([30] * 3)
    coarse = sitk.GetImageFromArray(values)
    n4.Execute(coarse, sitk.GetImageFromArray(inside.astype(np.uint8)))
    logarithm = sitk.GetArrayFromImage(n4.GetLogBiasFieldAsImage(coarse))
    corrected = image.values / regrid(np.exp(logarithm - logarithm[inside].mean()), image.values.shape)
    return replace(image, values=corrected if image.is_volume else corrected / max(corrected.max(), 1))
