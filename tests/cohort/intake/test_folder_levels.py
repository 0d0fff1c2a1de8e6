import itertools
import os
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import neurosweep
from neurosweep.cohort.audit import audit
from neurosweep.cohort.scans import find_scans
from neurosweep.errors import UserError
from neurosweep.frames import read_csv, write_csv

PLANES = {"AXIAL": "axial", "Coronal": "coronal", "SARGITAL": "sagittal"}


@pytest.mark.parametrize(
    "layout",
    [
        "CV_{view}/fold_0/train/{label}/{who}.png",
        "{label}/{view}/{who}.png",
        "{label}_{view}/{who}.png",
        "set/{label}/{who}/{view}/1.png",
        "{label}/{who}_{view}.png",
    ],
)
def test_planes_are_not_classes_and_a_visit_s_planes_are_one_scan(put, take, data, layout):
    for person, view in itertools.product(range(4), PLANES):
        put(layout.format(view=view, label=f"{person % 2}.0", who=f"OAS1_000{person}_MR1"))
    found = take().manifest
    assert (found["label"] == found["subject"].map(lambda who: f"{int(who[-1]) % 2}.0")).all()
    assert found.groupby("scan")["plane"].agg(sorted).tolist() == [sorted(PLANES.values())] * 4
    with find_scans([data]) as scans:
        assert [(len(scan.files), scan.doubt) for scan in scans] == [(3, "")] * 4


def test_a_level_that_repeats_the_people_gives_way_to_the_one_that_parts_them(put, take):
    put(*(f"{kind}/{'ab'[n % 2]}/sub-{n}.png" for kind in ("raw", "smooth") for n in range(4)))
    assert take().manifest.groupby("label")["subject"].agg(set).tolist() == [{"sub-0", "sub-2"}, {"sub-1", "sub-3"}]


@pytest.mark.parametrize("person", ["sub-0{}", "patient_{}"])
def test_a_diagnosis_below_the_subject_is_the_class(put, take, person):
    put(*(f"{person.format(n)}/{label}/1.png" for n, label in enumerate(["AD", "CN"])))
    assert take().manifest[["subject", "label"]].to_numpy().tolist() == [
        [person.format(0), "AD"],
        [person.format(1), "CN"],
    ]


def test_classes_that_the_pixels_show_to_be_the_same_people_are_refused(put, take, head):
    for person, level in itertools.product(range(6), range(8)):
        put(f"{'upper' if level > 3 else 'lower'}/{person}x{level}.png", content=head(person)[level])
    with pytest.raises(UserError, match=r"lower / upper hold nearly the same people \(6 of 6"):
        take()


def test_two_levels_that_could_be_the_classes_are_named_and_a_setting_picks_one(put, take):
    put("north/0/a.png", "north/1/b.png", "south/0/c.png", "south/1/d.png")
    with pytest.raises(UserError, match=r"north / south, or 0 / 1\. Set data\.class_folder"):
        take()
    assert take(class_folder="1").manifest["label"].tolist() == ["0", "1", "0", "1"]
    with pytest.raises(UserError, match="Closest: 'north'"):
        take(class_folder="nort")


def test_folders_that_a_table_s_labels_cut_across_are_not_taken_for_classes(put, take):
    put("north/sub-1.png", "north/sub-2.png", "south/sub-3.png", "south/sub-4.png")
    put("labels.csv", content="subject,label\nsub-1,AD\nsub-2,CN\nsub-3,CN\n")
    with pytest.raises(UserError, match=r"north / south, or the labels of labels\.csv"):
        take()


def test_each_image_of_a_set_with_folds_counts_once(put, data):
    put("fold_0/train/AD/sub-1.png", "fold_0/test/CN/sub-2.png")
    shutil.copytree(data / "fold_0/train", data / "fold_1/test")
    shutil.copytree(data / "fold_0/test", data / "fold_1/train")
    found = audit(data)
    assert (found.summary["images"], found.leak) == (2, False)


def test_slices_are_ordered_by_the_number_that_varies(put, take):
    put(*(f"CN/OAS1_0001_MR1.{number}.png" for number in (99, 100, 101)), "AD/x7.png", "AD/x8.png")
    assert take().manifest["order"].tolist() == ["", "", "2", "3", "1"]


def test_a_name_that_is_not_utf_8_is_audited_and_ingested(put, data, tmp_path, cli):
    put(os.fsdecode(b"D\xe9mence/caf\xe9.png"), "Gesund/Zo\u00eb.png")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    shown = cli("audit", data, "--manifest", tmp_path / "out.csv", env=ascii_only).stdout
    assert "D%E9mence" in shown
    cli("init", tmp_path / "study", "--data", data, "--no-git", env=ascii_only)
    cli("run", "preprocess", "-C", tmp_path / "study", env=ascii_only)
    for manifest in tmp_path / "out.csv", tmp_path / "study/data/manifest.csv":
        assert read_csv(manifest)["path"].tolist() == ["D%E9mence/caf%E9.png", "Gesund/Zo\u00eb.png"]
    with pytest.raises(UserError, match=r"caf%E9\.png, whose name is not UTF-8"):
        neurosweep.Study.init(tmp_path / "other", data, in_place=True)


def test_a_carriage_return_in_a_cell_stays_in_its_row(tmp_path):
    frame = pd.DataFrame({"path": ["a", "b"], "label": ["A\rD", "CN"]})
    write_csv(frame, tmp_path / "splits.csv")
    assert read_csv(tmp_path / "splits.csv").equals(frame)


def test_audit_prints_each_finding_once_and_the_worst_first(put, data):
    put("train/0/sub-1_a.png", "test/0/sub-1_b.png", "train/1/sub-2.png", "train/1/x_mask.nii")
    put("train/1/black.png", content=np.zeros((8, 8), np.uint8))
    shown = subprocess.run(["neurosweep", "audit", data], capture_output=True, text=True).stdout
    places = [shown.index(text) for text in ("'0'", "LEAK", "blank", "mask or segmentation", "Subjects come from")]
    assert places == sorted(places)
    assert (shown.count("blank"), shown.count("mask or"), shown.count("augmented")) == (1, 1, 0)


def test_the_real_planes_are_196_people_in_two_classes(real_data):
    found = audit(real_data / "oasis1-planes").summary
    assert found["classes"] == {name: {"images": 294, "scans": 98, "subjects": 98} for name in ("0.0", "1.0")}
    assert {plane: counts["scans"] for plane, counts in found["planes"].items()} == dict.fromkeys(PLANES.values(), 196)
