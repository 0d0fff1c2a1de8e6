import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import adjusted_rand_score

from neurosweep.cohort.scans import find_scans
from neurosweep.cohort.simulation.anatomy import draw, scan
from neurosweep.imaging.slicing import plane_points


@pytest.fixture(scope="module")
def slices():
    def make(person, plane="axial"):
        head = draw((random := np.random.default_rng(person)).random(), random)
        cuts = (scan(head, plane_points(plane, 2 * level, (96, 96)), random) for level in range(4))
        return [np.rint(values * 255).astype(np.uint8) for values in cuts]

    return make


@pytest.fixture
def write(put):
    def write(person, pictures, name="a", folder="AD"):
        paths = [f"{folder}/{person}x{name}{level}.png" for level in range(len(pictures))]
        for path, pixels in zip(paths, pictures, strict=True):
            put(path, content=pixels)
        return paths

    return write


def agreement(cohort):
    return adjusted_rand_score(cohort.manifest["path"].str.extract(r"(\d+)x")[0], cohort.manifest["subject"])


@pytest.mark.parametrize("people", [3, 6, 60])
def test_people_from_one_template_are_told_apart(write, take, slices, people):
    for person in range(people):
        write(person, slices(person))
    cohort = take()
    assert (agreement(cohort), cohort.summary.subject_level) == (1, True)


@pytest.mark.parametrize(("zoom", "shift", "linked"), [(0.85, 0, True), (1, 5, True), (1.5, 0, False), (1, 25, False)])
def test_a_set_copied_with_a_zoom_or_shift_is_never_called_strong(write, take, slices, zoom, shift, linked):
    matrix = (1 / zoom, 0, 48 * (1 - 1 / zoom) - shift, 0, 1 / zoom, 48 * (1 - 1 / zoom))
    for person in range(12):
        write(person, own := slices(person))
        moved = [Image.fromarray(pixels).transform((96, 96), Image.AFFINE, matrix, Image.BILINEAR) for pixels in own]
        write(person, list(map(np.asarray, moved)), "b")
    cohort = take()
    assert not cohort.summary.subject_level
    assert agreement(cohort) == 1 or not linked


@pytest.mark.parametrize("folder", ["AD", "AD/{}"])
def test_two_planes_without_ids_are_called_weak(write, take, slices, folder):
    for person in range(12):
        for plane in "axial", "coronal":
            write(person, slices(person, plane), plane[0] * 2, folder.format(plane))
    summary = take().summary
    assert not summary.subject_level
    assert "planes" in summary.notes[-1]


def test_a_subject_with_twice_the_usual_images_does_not_pass_unnoticed(write, take, head):
    for person in range(12):
        write(person, head(person, 8 if person else 16))
    summary = take().summary
    assert not summary.subject_level
    assert "may each be two people" in summary.notes[-1]


def test_named_files_are_one_scan_unless_names_or_pixels_show_more(write, put, data, slices):
    def grouped(paths):
        with find_scans([data / path for path in paths]) as scans:
            return [([file.name for file in scan.files], bool(scan.doubt)) for scan in scans]

    one, other = (write(person, slices(person), folder=".") for person in (1, 2))
    names = [[path.removeprefix("./") for path in paths] for paths in (one, other)]
    assert grouped(one) == [(names[0], False)]
    assert grouped(one + other) == [(names[0], False), (names[1], False)]
    assert grouped([one[0], other[0]]) == [([names[0][0], names[1][0]], True)]
    put("sub-1.png", "sub-2.png")
    assert grouped(["sub-1.png", "sub-2.png"]) == [(["sub-1.png"], False), (["sub-2.png"], False)]


def test_a_table_in_the_folder_groups_its_files_as_in_a_study(put, data):
    put("a.png", "b.png", "c.png")
    put("who.csv", content="path,subject\na.png,x\nb.png,y\nc.png,x\n")
    with find_scans([data]) as scans:
        assert [(scan.subject, len(scan.files)) for scan in scans] == [("x", 2), ("y", 1)]
