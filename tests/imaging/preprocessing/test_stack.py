import tracemalloc

import nibabel
import numpy as np
import PIL.Image
import pytest

from neurosweep.errors import UserError
from neurosweep.imaging.config import PreprocessConfig
from neurosweep.imaging.preprocess import preprocess
from neurosweep.imaging.quality import flags
from neurosweep.imaging.read import read_image
from neurosweep.imaging.stack import write_stack

COUNTING = "calls = []\ndef step(image):\n    calls.append(1)\n    return image\n"


@pytest.fixture
def volume(tmp_path):
    def save(name, values, affine):
        nibabel.Nifti1Image(values, affine).to_filename(tmp_path / name)
        return tmp_path / name

    return save


@pytest.fixture
def picture(tmp_path):
    PIL.Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 20), np.uint8)).save(tmp_path / "slice.png")
    return tmp_path / "slice.png"


@pytest.fixture
def stack(tmp_path):
    def write(files, **settings):
        out = tmp_path / "images.npy"
        rows = write_stack(files, PreprocessConfig(**settings), out, tmp_path / "cache")
        return rows, np.load(out, mmap_mode="r")

    return write


def test_the_stack_holds_what_serving_computes(phantom, volume, picture, stack):
    files = [picture, volume("head.nii", phantom.image.values, phantom.image.affine), picture]
    settings = {"size": (40, 32), "steps": ["stretch", "median"], "slices": {"axial": [0], "sagittal": [-20, 20]}}
    expected = np.concatenate([preprocess(read_image(file), PreprocessConfig(**settings)) for file in files])
    for _ in ("computed", "from the cache"):
        rows, images = stack(files, **settings)
        assert np.array_equal(images, expected)
        assert rows["item"].tolist() == [0, 1, 1, 1, 2]


def test_a_volume_is_redone_only_when_it_or_the_method_changes(phantom, volume, stack, own_steps):
    def calls(files, source=COUNTING, size=16):
        module = own_steps(source)
        stack(files, size=size, steps=["own_steps:step"])
        return len(module.calls)

    first = volume("first.nii", phantom.image.values, phantom.image.affine)
    added = volume("added.nii", phantom.grey, phantom.image.affine)
    assert calls([first]) == 1
    assert calls([first]) == 0
    assert calls([added, first]) == 1
    assert calls([first], size=24) == 1
    assert calls([first], COUNTING + "edited = True") == 1
    assert calls([volume("first.nii", phantom.image.values, phantom.to_mni)]) == 1


def test_an_upside_down_head_is_flagged(phantom, volume, stack):
    values = phantom.image.values
    files = [volume("good.nii", values, phantom.image.affine), volume("bad.nii", values[..., ::-1], phantom.to_mni)]
    rows, _ = stack(files, size=16, steps=["strip_otsu", "register"], slices={"axial": [0]})
    assert rows["flag"][0] == "" and "MNI template" in rows["flag"][1]


def test_outliers_are_judged_against_the_cohort():
    usual = [np.array([size, 0.88]) for size in np.linspace(1250, 1450, 12)]
    *rest, small, misfit, unmeasured = flags(
        [*usual, np.array([800, 0.88]), np.array([1400, 0.74]), np.full(2, np.nan)]
    )
    assert not any([*rest, unmeasured])
    assert "800 ml" in small and "0.74" in misfit


def test_a_failure_names_the_file_and_leaves_no_stack(picture, stack, tmp_path):
    with pytest.raises(UserError, match=r"slice\.png: The step 'register'"):
        stack([picture], steps=["register"])
    assert not list(tmp_path.glob("*.npy"))


def test_memory_stays_far_below_the_stacks_size(picture, stack):
    tracemalloc.start()
    try:
        _, images = stack([picture] * 2500, size=128)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(images) == 2500 and peak < images.nbytes / 2
