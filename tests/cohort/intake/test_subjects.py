import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors
from typer.testing import CliRunner

from neurosweep.cli.audit import audit as command
from neurosweep.cohort.audit import audit
from neurosweep.cohort.identity import neighbours
from neurosweep.cohort.scans import find_scans


def people_in(manifest):
    return manifest["path"].str.extract(r"(\d+)x")[0]


@pytest.fixture
def leaky(put, head):
    """Twelve people of eight slices. The last two slices of the first five people are in test."""
    for person in range(12):
        for level, pixels in enumerate(head(person)):
            split = "test" if person < 5 and level > 5 else "train"
            put(f"{split}/{'AD' if person % 3 else 'CN'}/{person}x{level}.png", content=pixels)


def test_slices_of_one_head_become_one_subject(leaky, take):
    cohort = take()
    assert adjusted_rand_score(people_in(cohort.manifest), cohort.manifest["subject"]) == 1
    assert cohort.manifest["scan"].nunique() == 12
    assert (cohort.summary.subjects_from, cohort.summary.subject_level) == ("pixels", True)


def test_unlabelled_slices_are_grouped_into_scans(leaky, data):
    with find_scans([data]) as scans:
        assert sorted([*{file.name.split("x")[0] for file in scan.files}, len(scan.files)] for scan in scans) == sorted(
            [str(person), 8] for person in range(12)
        )


def test_masks_are_counted_but_each_unreadable_file_is_named(put, data, caplog):
    put("a.png", "one_mask.nii", "two_mask.nii")
    put("cut-1.dcm", "cut-2.dcm", content=bytes(128) + b"DICM")
    with find_scans([data]):
        left_out = [record.getMessage() for record in caplog.records]
    assert [line.split()[2] for line in left_out] == ["cut-1.dcm", "cut-2.dcm", "one_mask.nii"]
    assert left_out[-1].endswith("and 1 more of this kind")


@settings(max_examples=8)
@given(counts=st.lists(st.integers(1, 6), min_size=2, max_size=6), shuffler=st.randoms(use_true_random=False))
def test_subjects_do_not_depend_on_the_order_of_the_files(head, counts, shuffler):
    images = [pixels for person, count in enumerate(counts) for pixels in head(person)[:count]]
    images.append(images[0])

    def subjects(order):
        with tempfile.TemporaryDirectory() as folder:
            for pixels, place in zip(images, order, strict=True):
                Image.fromarray(pixels).save(Path(folder, f"{place}.png"))
            found = audit(folder).manifest.set_index("path")
        return found.loc[[f"{place}.png" for place in order], ["subject", "scan"]].to_numpy().tolist()

    order = list(range(len(images)))
    assert subjects(order) == subjects(shuffler.sample(order, len(order)))


@pytest.mark.parametrize("count", [2, 5, 60])
def test_one_image_each_merges_nobody_and_is_called_weak(put, take, head, count):
    for person in range(count):
        put(f"AD/{person}.png", content=head(person)[3])
    cohort = take()
    assert cohort.manifest["subject"].nunique() == count
    assert not cohort.summary.subject_level
    assert "not subject-level" in cohort.summary.notes[-1]


def test_weak_subjects_stay_weak_when_given_back_as_a_table(put, take, data, tmp_path):
    put("AD/1.png", "CN/2.png")
    audit(data).manifest.to_csv(tmp_path / "found.csv", index=False)
    assert not take(labels="found.csv").summary.subject_level


TURNS = {
    "mirrored": lambda picture: picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "on its side": lambda picture: picture.rotate(90, expand=True),
    "turned a little": lambda picture: picture.rotate(9, Image.Resampling.BILINEAR),
    "both": lambda picture: picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM).rotate(-23, Image.Resampling.BILINEAR),
}


@pytest.mark.parametrize("people", [2, 4, 12])
@pytest.mark.parametrize("turn", TURNS)
def test_turned_copies_join_their_originals_and_are_called_weak(put, take, head, turn, people):
    for person in range(people):
        for level, pixels in enumerate(head(person)):
            picture = Image.fromarray(np.pad(pixels, [(8, 8), (0, 0)])).resize((160, 200), Image.Resampling.BICUBIC)
            put(f"AD/{person}x{level}.png", content=np.asarray(picture))
            put(f"AD/{person}x{level}-b.png", content=np.asarray(TURNS[turn](picture)))
    cohort = take()
    assert adjusted_rand_score(people_in(cohort.manifest), cohort.manifest["subject"]) == 1
    assert not cohort.summary.subject_level
    assert "augmented copies" in cohort.summary.notes[-1]


def test_names_that_count_slices_do_not_split_a_head(put, take, head):
    for number, pixels in enumerate([*head(0), *head(1), *head(2)]):
        put(f"AD/patient_{number}.png", content=pixels)
    assert take().manifest["subject"].value_counts().tolist() == [8, 8, 8]


@pytest.mark.parametrize("column", ["id", "subject"])
def test_a_table_that_numbers_the_slices_does_not_pass_unnoticed(leaky, put, take, data, column):
    files = [file.relative_to(data).as_posix() for file in data.rglob("*.png")]
    put("labels.csv", content=f"{column},path\n" + "".join(f"{number},{file}\n" for number, file in enumerate(files)))
    cohort = take()
    assert cohort.manifest["subject"].nunique() == {"id": 12, "subject": 96}[column]
    assert ("the pixels show only 12 heads" in cohort.summary.notes[-1]) == (column == "subject")


def test_given_ids_are_joined_only_by_copies(put, data, head):
    for person in range(6):
        put(f"AD/sub-{person}.png", content=head(person)[3])
    put("CN/sub-exact.bmp", content=head(0)[3])
    put("AD/sub-near.png", content=head(1)[3] // 2)
    found = audit(data)
    assert found.manifest["subject"].value_counts().to_dict() == {"sub-0": 2, "sub-1": 2} | {
        f"sub-{n}": 1 for n in range(2, 6)
    }
    assert (found.summary["exact_duplicates"], found.summary["near_duplicates"]) == (1, 1)
    assert found.summary["label_conflicts"] == [{"AD/sub-0.png": "AD", "CN/sub-exact.bmp": "CN"}]


def test_the_search_by_cells_finds_what_a_full_search_finds(monkeypatch):
    monkeypatch.setattr(neighbours, "_CELL", 20)
    random = np.random.default_rng(0)
    vectors = np.repeat(random.normal(size=(500, 64)), 3, axis=0) + 0.3 * random.normal(size=(1500, 64))
    vectors = random.permutation(vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    distances, expected = NearestNeighbors(n_neighbors=2, metric="cosine").fit(vectors).kneighbors()
    rows, products = neighbours.nearest(vectors, 2)
    assert (rows == expected).mean() > 0.99
    np.testing.assert_allclose(products[rows == expected], 1 - distances[rows == expected], atol=1e-5)


def run(*arguments):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_audit_counts_the_subjects_that_cross_and_exits_with_1(leaky, data, tmp_path):
    result = run(data, "--json", "--manifest", tmp_path / "out.csv", "--sheet", tmp_path / "sheet.png")
    summary = json.loads(result.stdout)
    assert (result.exit_code, summary["crossing_subjects"], summary["subjects"]) == (1, 5, 12)
    assert summary["classes"]["CN"] == {"images": 32, "scans": 4, "subjects": 4}
    written = pd.read_csv(tmp_path / "out.csv")
    assert adjusted_rand_score(people_in(written), written["subject"]) == 1
    assert np.asarray(Image.open(tmp_path / "sheet.png")).shape[0] > 6 * 128


def test_audit_passes_a_clean_split_and_lists_bad_files(put, data, tmp_path):
    put("train/AD/sub-1.png", "test/AD/sub-2.png")
    put(*(f"train/AD/bad{number}.png" for number in range(7)), content=b"not a picture")
    result = run(data, "--sheet", tmp_path / "sheet.png")
    assert result.exit_code == 0
    assert "No subject crosses" in result.stdout
    assert all(f"bad{number}.png: it is not a JPEG" in result.stdout for number in range(7))


def test_the_people_of_the_kaggle_test_folder_are_found(real_data):
    truth = pd.read_csv(real_data / "kaggle-alz-subjects.csv", index_col="path")["subject"]
    found = audit(real_data / "kaggle-alz" / "test")
    assert adjusted_rand_score(truth["test/" + found.manifest["path"]], found.manifest["subject"]) >= 0.99
    assert found.summary["subject_level"]
