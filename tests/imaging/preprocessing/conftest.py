import importlib
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from nibabel.affines import from_matvec
from scipy.spatial.transform import Rotation

from neurosweep.cohort.simulation.anatomy import Head, scan
from neurosweep.imaging.image import Image
from neurosweep.imaging.slicing import CENTRE, plane_points, sample, voxel_points
from neurosweep.imaging.template import template


@pytest.fixture(scope="session")
def phantom():
    """An unwarped head with a skull, so that the template gives its true tissues. Its header is tilted and shifted."""
    head = Head(0, np.eye(3, 4), np.zeros((1, 4)), np.zeros((4, 1)), 0, skull=7, grey=0.62, gain=0.7, noise=0.02)
    to_mni = from_matvec(3 * np.eye(3), CENTRE - (96, 114, 102))
    header = from_matvec(0.93 * Rotation.from_euler("xz", [15, -8], degrees=True).as_matrix(), (20, -35, 50)) @ to_mni

    def make(points, affine):
        grey, white = (sample(template(kind).values, template(kind).affine, points) for kind in ("gm", "wm"))
        image = Image(scan(head, points, np.random.default_rng(0)).astype(np.float32), affine)
        return SimpleNamespace(image=image, grey=grey, white=white, brain=grey + white > 0.5)

    volume = make(voxel_points((64, 76, 68), to_mni), header)
    return SimpleNamespace(**vars(volume), to_mni=to_mni, slice=make(plane_points("axial", 8, (200, 200)), None))


@pytest.fixture(scope="session")
def dice():
    return lambda a, b: 2 * (a & b).sum() / (a.sum() + b.sum())


@pytest.fixture
def own_steps(tmp_path, monkeypatch):
    """Writes and imports the module `own_steps`."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(source):
        (tmp_path / "own_steps.py").write_text(source)
        sys.modules.pop("own_steps", None)
        importlib.invalidate_caches()
        return importlib.import_module("own_steps")

    yield write
    sys.modules.pop("own_steps", None)
