import contextlib
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from nibabel.affines import apply_affine
from scipy import ndimage
from threadpoolctl import threadpool_limits

from neurosweep.errors import UserError
from neurosweep.imaging.config import STEPS, PreprocessConfig
from neurosweep.imaging.image import Image
from neurosweep.imaging.preprocess import preprocess, run_steps
from neurosweep.imaging.read import read_image

STRIPS = ["strip_otsu", "strip_histogram"]
VOLUME_ONLY = ["register", "segment", "grey_matter", "given_grey_matter"]


def run(image, *steps):
    return run_steps(image, PreprocessConfig(steps=list(steps)))


def test_stretch_spans_the_whole_range():
    assert run(Image(np.float32([[0.2, 0.3, 0.6]])), "stretch").values[0] == pytest.approx([0, 0.25, 1])


def test_median_is_the_middle_of_nine_neighbours():
    values = np.random.default_rng(0).random((12, 9), np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(values, (3, 3))
    assert np.array_equal(run(Image(values), "median").values[1:-1, 1:-1], np.median(windows, axis=(2, 3)))


def test_smoothing_halves_a_point_at_half_the_width_in_millimetres():
    values = np.zeros((41, 41, 21), np.float32)
    values[20, 20, 10] = 1
    blurred = run(Image(values, np.diag([1.0, 1, 2, 1])), {"smooth": {"fwhm": 8}}).values
    assert np.array([blurred[24, 20, 10], blurred[20, 20, 12]]) / blurred.max() == pytest.approx(0.5, abs=0.01)


def test_diffusion_removes_noise_and_keeps_an_edge():
    clean = np.repeat([[0.2, 0.8]], 30, axis=1).repeat(60, axis=0)
    noisy = (clean + np.random.default_rng(0).normal(0, 0.015, clean.shape)).astype(np.float32)
    smoothed = run(Image(noisy), "diffuse").values
    assert (smoothed - clean).std() < 0.006
    assert (smoothed[:, 30] - smoothed[:, 29]).mean() == pytest.approx(0.6, abs=0.01)


@pytest.mark.parametrize("step", STRIPS)
@pytest.mark.parametrize("kind", ["volume", "slice"])
def test_stripping_keeps_the_brain_and_a_second_pass_changes_nothing(phantom, step, kind):
    truth = phantom if kind == "volume" else phantom.slice
    stripped = run(truth.image, step)
    far = ndimage.distance_transform_edt(~ndimage.binary_fill_holes(truth.brain), truth.image.spacing) > 12
    scalp = far & (truth.image.values > 0.4)
    assert stripped.mask[truth.brain].mean() > 0.97
    assert scalp.any() and not stripped.values[scalp].any()
    assert np.array_equal(run(stripped, step).values, stripped.values)


def test_a_standardised_volume_is_stripped_like_the_original(phantom, dice):
    values = phantom.image.values
    standardised = replace(phantom.image, values=(values - values.mean()) / values.std())
    assert dice(run(standardised, "strip_otsu").mask, phantom.brain) > 0.93


def test_a_slab_too_thin_for_the_template_is_stripped_slice_by_slice(phantom, dice):
    slab = Image(phantom.image.values[..., 38:46], phantom.to_mni)
    assert dice(run(slab, "strip_otsu").mask, phantom.brain[..., 38:46]) > 0.9


def test_bias_correction_evens_out_white_matter(phantom):
    truth = phantom.slice
    biased = Image(truth.image.values * np.linspace(0.5, 1, 200, dtype=np.float32))
    corrected = run(biased, "strip_otsu", "correct_bias")
    left, right = (truth.white > 0.9) & (np.arange(200) < 100), (truth.white > 0.9) & (np.arange(200) >= 100)
    assert biased.values[left].mean() / biased.values[right].mean() < 0.87
    assert corrected.values[left].mean() / corrected.values[right].mean() == pytest.approx(1, abs=0.03)


def test_segmentation_finds_the_tissues_and_the_grey_matter_map_follows_them(phantom, dice):
    result = run(phantom.image, "grey_matter")
    assert dice(result.tissue == 2, phantom.grey > 0.5) > 0.88
    assert dice(result.tissue == 3, phantom.white > 0.5) > 0.88
    assert np.corrcoef(result.values[phantom.brain], phantom.grey[phantom.brain])[0, 1] > 0.85


@pytest.mark.parametrize("first", ["strip_otsu", "given_grey_matter"])
def test_registration_recovers_mni_coordinates(phantom, first):
    image = phantom.image if first == "strip_otsu" else replace(phantom.image, values=phantom.grey)
    voxels = np.argwhere(phantom.brain)
    found = apply_affine(run(image, first, "register").affine, voxels)
    assert np.linalg.norm(found - apply_affine(phantom.to_mni, voxels), axis=1).mean() < 2


def test_maps_and_scans_are_not_taken_for_each_other(phantom):
    with pytest.raises(UserError, match="grey-matter map already"):
        run(replace(phantom.image, values=phantom.grey), "grey_matter")
    with pytest.raises(UserError, match="needs a map"):
        run(replace(phantom.image, values=phantom.image.values * 1000), "given_grey_matter")
    with pytest.raises(UserError, match="this one is FLAIR"):
        run(replace(phantom.image, sequence="FLAIR"), "segment")


@pytest.mark.parametrize("step", VOLUME_ONLY)
def test_a_volume_step_refuses_a_slice(phantom, step):
    with pytest.raises(UserError, match=f"'{step}' needs a whole volume"):
        run(phantom.slice.image, step)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("step", STEPS.entries)
def test_every_step_survives_an_image_of_nothing_and_leaves_its_input_alone(step):
    noise = np.random.default_rng(0).random((9, 40), np.float32)
    for values in (np.zeros((20, 20), np.float32), noise[:1], noise, np.zeros((6, 6, 6), np.float32)):
        values.flags.writeable = False
        with contextlib.suppress(UserError) if step in VOLUME_ONLY else contextlib.nullcontext():
            result = run(Image(values, np.diag([9.0, 9, 9, 1]) if values.ndim == 3 else None), step)
            assert result.values.shape == values.shape and result.values.any() == values.any()


def test_pixels_do_not_depend_on_the_number_of_threads(phantom):
    results = []
    for threads in (1, 3):
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(threads)
        with threadpool_limits(threads):
            results.append((run(phantom.slice.image, "correct_bias").values, run(phantom.image, "register").affine))
    assert all(map(np.array_equal, *results))


@pytest.mark.parametrize("name", ["IXI015", "IXI034"])
def test_real_heads_that_were_set_aside_reach_the_targets(real_data, dice, name):
    head, mask, tissue = (read_image(real_data / f"ixi/{name}_{kind}.nii.gz") for kind in ("T1", "brainmask", "tissue"))
    brain = mask.values > 0
    result = run(head, "diffuse", "strip_histogram", "correct_bias", "segment")
    assert dice(result.mask, brain) > 0.95
    for label in (2, 3):
        assert dice((result.tissue == label) & (tissue.values != 4), tissue.values == label) > 0.8
    scaled = head.values / head.values.max()
    levels = np.array_split(np.flatnonzero(brain.any(axis=(0, 1))), 3)[1]
    assert np.mean([dice(run(Image(scaled[..., z]), "strip_otsu").mask, brain[..., z]) for z in levels]) > 0.953


def test_real_slices_without_a_skull_stay_whole(real_data):
    images = [read_image(file) for file in sorted((real_data / "kaggle-alz").rglob("*.jpg"))[::50]]
    stripping = PreprocessConfig(steps=["strip_otsu"])
    assert images and all(np.array_equal(preprocess(i, stripping), preprocess(i, PreprocessConfig())) for i in images)
