import itertools

import nibabel
import numpy as np
import pydicom
import pytest
from PIL import Image
from scipy import ndimage

from neurosweep.cohort.config import DataConfig
from neurosweep.cohort.ingest import ingest


@pytest.fixture(scope="session")
def head():
    """Slices of one person: the outline that everyone has, around a texture that changes slowly with height."""

    def make(person, slices=8):
        noise = np.random.default_rng(person).normal(size=(slices + 8, 64, 64))
        texture = ndimage.gaussian_filter(noise, (1.8, 1, 1))[4:-4]
        inside = np.hypot(*(np.mgrid[:64, :64] - 31.5)) < 28
        return (inside * (128 + 30 * texture / texture.std((1, 2), keepdims=True))).clip(0, 255).astype(np.uint8)

    return make


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def put(data):
    """Write each path below `data`: the content given, or else an image unlike any other."""
    seeds = itertools.count()

    def write(*paths, content=None):
        for path in paths:
            file = data / path
            file.parent.mkdir(parents=True, exist_ok=True)
            random = np.random.default_rng(next(seeds))
            if isinstance(content, str | bytes):
                file.write_bytes(content.encode() if isinstance(content, str) else content)
            elif path.endswith((".nii", ".nii.gz", ".hdr", ".mgz")):
                kind = {".hdr": nibabel.AnalyzeImage, ".mgz": nibabel.MGHImage}.get(file.suffix, nibabel.Nifti1Image)
                values = random.integers(0, 999, (12, 12, 6), np.int16) if content is None else content
                kind(values, np.eye(4)).to_filename(file)
            else:
                Image.fromarray(random.integers(0, 255, (32, 32), np.uint8) if content is None else content).save(file)

    return write


@pytest.fixture
def take(tmp_path):
    return lambda **settings: ingest(DataConfig(**{"path": "data"} | settings), tmp_path)


@pytest.fixture
def labels(take):
    """Each kept file's label, by the first of the given pieces that its path holds, else by its whole path."""

    def read(*pieces, **settings):
        rows = take(**settings).manifest[["path", "label"]].to_numpy()
        found = [(next((piece for piece in pieces if piece in path), path), label) for path, label in rows]
        assert len(dict(found)) == len(found)
        return dict(found)

    return read


@pytest.fixture
def dicom(data):
    """Write a series of axial slices, with these tags over those of a plain MR image."""
    seeds = itertools.count(1000)

    def write(folder, description="MPRAGE", preamble=True, stem="", **tags):
        (data / folder).mkdir(parents=True, exist_ok=True)
        values = np.random.default_rng(seed := next(seeds)).integers(0, 999, (6, 12, 12), np.int16)
        for height, pixels in enumerate(values):
            file = pydicom.Dataset()
            file.set_pixel_data(pixels, "MONOCHROME2", 16)
            file.SOPClassUID, file.Modality, file.SeriesDescription = pydicom.uid.MRImageStorage, "MR", description
            file.PatientID, file.StudyInstanceUID, file.SeriesInstanceUID = folder.split("/")[1], "1.2", f"1.2.{seed}"
            file.ImageOrientationPatient, file.PixelSpacing = [1, 0, 0, 0, 1, 0], [4, 4]
            file.ImagePositionPatient = [0, 0, 4 * height]
            file.update(tags)
            if not preamble:
                del file.file_meta
            options = {"enforce_file_format": True} if preamble else {"implicit_vr": True, "little_endian": True}
            pydicom.dcmwrite(data / folder / f"{stem}{height}.dcm", file, **options)
        return values.T[::-1, ::-1]

    return write
