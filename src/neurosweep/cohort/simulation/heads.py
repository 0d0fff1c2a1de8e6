"""Writing a simulated cohort in the layout that users bring: class folders and a label table."""

from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import PIL.Image

from neurosweep.cohort.simulation.anatomy import Head, draw, scan
from neurosweep.cohort.simulation.config import SimulateConfig
from neurosweep.frames import write_csv
from neurosweep.imaging.slicing import CENTRE, plane_points
from neurosweep.progress import progress

_GOLDEN = (5**0.5 - 1) / 2


def simulate(config: SimulateConfig, out: Path) -> None:
    """Write `out/<class>/<files>` and `out/labels.csv`. A person does not depend on how many others there are."""
    labels, shares = zip(*config.stages, strict=True)
    rows = []
    for index in progress(range(config.subjects), "Simulating", unit="heads"):
        random = np.random.default_rng([config.seed, index])
        # Steps of the golden ratio keep the classes near their shares at every count, which random draws would not.
        stage = int(np.searchsorted(np.cumsum(shares) / sum(shares), index * _GOLDEN % 1))
        age = round(np.clip(random.normal(72 + stage, 7), 55, 95))
        head = draw((stage + config.overlap * random.normal() + (age - 72) / 100) / (len(labels) - 1), random)
        person = {
            "label": labels[stage],
            "subject": f"sub-{config.seed or ''}{index + 1:04d}",
            "age": age,
            "sex": random.choice(["F", "M"]),
            "site": random.choice(["north", "south"]),
        }
        stem = out / labels[stage] / person["subject"]
        stem.parent.mkdir(parents=True, exist_ok=True)
        files = (_write_volume if config.volumes else _write_slices)(head, stem, config, random)
        rows += [{"path": file.relative_to(out).as_posix()} | person for file in files]
    write_csv(pd.DataFrame(rows), out / "labels.csv")


def _write_slices(head: Head, stem: Path, config: SimulateConfig, random: np.random.Generator) -> list[Path]:
    files = [Path(f"{stem}_slice-{number + 1:02d}.png") for number in range(config.slices)]
    # Neighbours lie close, as in real stacks, so that a slice is most like the same person's other slices.
    reach = min(config.slices - 1, 40)
    for file, position in zip(files, 16 + np.linspace(reach, -reach, config.slices), strict=True):
        values = scan(head, plane_points("axial", position, (config.size, config.size)), random)
        PIL.Image.fromarray(np.rint(values * 255).astype(np.uint8)).save(file, compress_level=1)
    return files


def _write_volume(head: Head, stem: Path, config: SimulateConfig, random: np.random.Generator) -> list[Path]:
    extent = np.array([192, 228, 198])
    corner = CENTRE - (0, 0, 4) - extent / 2
    points = np.indices((extent // config.voxel).astype(int)) * config.voxel + corner[:, None, None, None]
    values = np.rint(scan(head, points, random) * 1000).astype(np.int16)
    # As on a real scanner, the header's origin is not MNI's.
    affine = nibabel.affines.from_matvec(np.eye(3) * config.voxel, corner + random.normal(0, 15, 3))
    file = Path(f"{stem}_T1w.nii.gz")
    nibabel.save(nibabel.Nifti1Image(values, affine), file)
    return [file]
