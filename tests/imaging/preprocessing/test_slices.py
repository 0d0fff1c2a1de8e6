import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from nibabel.affines import apply_affine
from pydantic import ValidationError
from scipy import ndimage

from neurosweep.errors import UserError
from neurosweep.imaging.config import PreprocessConfig
from neurosweep.imaging.image import Image
from neurosweep.imaging.preprocess import preprocess, to_slices


def test_a_slice_of_the_right_size_keeps_its_pixels():
    pixels = np.random.default_rng(0).integers(0, 256, (20, 30), np.uint8)
    assert np.array_equal(preprocess(Image(pixels / np.float32(255)), PreprocessConfig(size=(20, 30))), [pixels])


def test_shrinking_averages_fine_detail():
    stripes = np.tile(np.float32([0, 1]), (90, 45))
    assert abs(preprocess(Image(stripes), PreprocessConfig(size=10)) - 127.5).max() < 10


@pytest.mark.parametrize(
    ("slices", "row_and_column"),
    [({"axial": [42]}, (-60, -30)), ({"coronal": [42]}, (-30, -30)), ({"sagittal": [30]}, (-30, -60))],
)
def test_a_point_appears_at_its_millimetres(phantom, slices, row_and_column):
    values = np.zeros_like(phantom.grey)
    values[tuple(apply_affine(np.linalg.inv(phantom.to_mni), (30, 42, 42)).round().astype(int))] = 1
    [pixels] = to_slices(Image(values, phantom.to_mni, grey=True, fit=1), PreprocessConfig(slices=slices))
    assert np.subtract(ndimage.center_of_mass(pixels), 111.5) == pytest.approx(row_and_column, abs=0.1)


def test_slices_ignore_the_scanners_origin_and_units(phantom):
    moved = phantom.image.affine.copy()
    moved[:3, 3] += (70, -40, 25)
    first, second = (
        preprocess(image, PreprocessConfig(size=64))
        for image in (phantom.image, Image(phantom.image.values * 900, moved))
    )
    assert first.shape == (6, 64, 64) and first.max() > 200
    assert abs(first.astype(int) - second).max() <= 1


def test_the_hippocampal_slice_is_found_in_a_tilted_head(phantom):
    config = PreprocessConfig(size=64, steps=["strip_histogram"], slices="hippocampus")
    brain = Image(phantom.image.values * phantom.brain, phantom.to_mni, fit=1)
    candidates = to_slices(brain, PreprocessConfig(size=64, slices={"coronal": [-32, -26, -20, -14, -8]}))
    [found] = preprocess(phantom.image, config)
    assert np.argmax([np.corrcoef(found.ravel(), candidate.ravel())[0, 1] for candidate in candidates]) == 2


def test_a_slice_outside_the_scan_and_an_impossible_voxel_size_are_refused(phantom):
    with pytest.raises(UserError, match="sagittal slice at 120 mm is empty"):
        preprocess(phantom.image, PreprocessConfig(slices={"sagittal": [120]}))
    with pytest.raises(UserError, match="voxel size"):
        preprocess(replace(phantom.image, affine=np.diag([0.003, 0.003, 0.003, 1])), PreprocessConfig())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"steps": ["strip_otso"]}, "Closest: 'strip_otsu'"),
        ({"steps": [{"smooth": {"fwmh": 3}}]}, "Closest: 'fwhm'"),
        ({"steps": [{"median": {"size": 0}}]}, "median.size: Input should be greater"),
        ({"slices": {"axial": []}}, "names no position"),
    ],
)
def test_wrong_settings_are_refused_before_any_work(settings, message):
    with pytest.raises(ValidationError, match=message):
        PreprocessConfig(**settings)


@pytest.mark.filterwarnings("error")
def test_settings_survive_a_round_trip():
    config = PreprocessConfig(size=96, steps=["stretch", {"smooth": {"fwhm": 2}}, "mine:step"])
    assert PreprocessConfig.model_validate_json(config.model_dump_json()) == config
    assert config.callables() == ["mine:step"]


def test_a_users_step_gets_its_options_in_order(own_steps):
    own_steps("def add(image, amount): return image.values + amount")
    config = PreprocessConfig(size=8, steps=["stretch", {"own_steps:add": {"amount": 0.2}}])
    assert preprocess(Image(np.eye(8, dtype=np.float32) / 2), config)[0, 0, :2].tolist() == [255, 51]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def step(image): pass", "must return"),
        ("def step(image): return image.values * float('nan')", "finite"),
        ("def step(image): return image.values * 255", "up to 255"),
        ("def step(image, needed): return image", "needed"),
    ],
)
def test_a_faulty_step_is_named(own_steps, source, message):
    own_steps(source)
    with pytest.raises(UserError, match=f"'own_steps:step'.*{message}"):
        preprocess(Image(np.eye(8, dtype=np.float32)), PreprocessConfig(steps=["own_steps:step"]))


def test_resizing_a_picture_loads_no_heavy_library():
    script = """
import sys, numpy
from neurosweep.imaging.preprocess import *
preprocess(Image(numpy.eye(9)), PreprocessConfig())
print(*{"scipy", "skimage", "SimpleITK", "nibabel"} & set(sys.modules), end="")"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == ""
