"""Registration to MNI space."""

from dataclasses import replace

from neurosweep.errors import UserError
from neurosweep.imaging.alignment import align
from neurosweep.imaging.image import Image
from neurosweep.imaging.quality import POOR_FIT
from neurosweep.progress import log


def register(image: Image) -> Image:
    """Point the volume's affine at MNI space. No voxel moves, so slicing is the only interpolation."""
    need_volume(image, "register")
    affine, fit = align(image)
    if fit < POOR_FIT:
        log.warning("A volume fits the MNI template poorly (%.2f). Is it a whole T1 head, with a right header?", fit)
    return replace(image, affine=affine, fit=fit)


def need_volume(image: Image, step: str) -> None:
    if not image.is_volume:
        raise UserError(
            f"The step {step!r} needs a whole volume (NIfTI or DICOM), and this is a single slice. "
            "Give volumes, or take the step out of preprocess.steps."
        )
