import itertools

import nibabel
import numpy as np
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
            elif path.endswith((".nii", ".nii.gz", ".hdr")):
                kind = nibabel.AnalyzeImage if path.endswith(".hdr") else nibabel.Nifti1Image
                kind(random.integers(0, 999, (12, 12, 6), np.int16), np.eye(4)).to_filename(file)
            else:
                Image.fromarray(random.integers(0, 255, (32, 32), np.uint8) if content is None else content).save(file)

    return write


@pytest.fixture
def take(tmp_path):
    return lambda **settings: ingest(DataConfig(**{"path": "data"} | settings), tmp_path)
