import nibabel
import numpy as np
import PIL.Image
from nibabel import orientations

from neurosweep.imaging.config import PreprocessConfig
from neurosweep.imaging.preprocess import preprocess
from neurosweep.imaging.preview import preview
from neurosweep.imaging.read import read_image


def test_masks_and_tissues_lie_on_the_inputs_own_grid(phantom, dice, tmp_path):
    turn = orientations.ornt_transform(*map(orientations.axcodes2ornt, ("RAS", "PSR")))
    stored = nibabel.Nifti1Image(phantom.image.values, phantom.image.affine).as_reoriented(turn)
    stored.to_filename(tmp_path / "head.nii.gz")
    config = PreprocessConfig(size=48, steps=["segment", "register"], slices={"coronal": [-20]})
    preview([tmp_path / "head.nii.gz"], config, tmp_path / "out")

    mask, tissue = (nibabel.load(tmp_path / "out" / f"head_{kind}.nii.gz") for kind in ("mask", "tissue"))
    assert np.allclose(mask.affine, stored.affine, atol=1e-3)
    assert dice(mask.get_fdata() == 1, orientations.apply_orientation(phantom.brain, turn)) > 0.93
    assert dice(tissue.get_fdata() == 3, orientations.apply_orientation(phantom.white, turn) > 0.5) > 0.88
    [expected] = preprocess(read_image(tmp_path / "head.nii.gz"), config)
    assert np.array_equal(PIL.Image.open(tmp_path / "out/slices/head_coronal-20.png"), expected)


def test_files_of_one_name_all_appear_before_and_after(tmp_path, own_steps):
    own_steps("def half(image): return image.values / 2")
    levels = {"a/1.png": 40, "b/1.png": 100, "b/1.bmp": 140, "b/2.png": 220}
    for name, level in levels.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        PIL.Image.new("L", (16, 16), level).save(tmp_path / name)
    preview([tmp_path / name for name in levels], PreprocessConfig(size=16, steps=["own_steps:half"]), tmp_path / "out")

    written = [PIL.Image.open(file).getpixel((0, 0)) for file in (tmp_path / "out/slices").iterdir()]
    assert sorted(written) == [20, 50, 70, 110]
    areas = np.array(PIL.Image.open(tmp_path / "out/contact_sheet.png").histogram()[:255])
    assert set(np.flatnonzero(areas > 10_000)) == {*levels.values(), *written}
