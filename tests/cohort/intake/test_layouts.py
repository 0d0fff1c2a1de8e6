import io
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pyarrow
import pytest
from PIL import Image
from pyarrow import parquet

from neurosweep.cohort.config import DataConfig
from neurosweep.cohort.ingest import open_cohort
from neurosweep.cohort.scans import find_scans
from neurosweep.cohort.sources.unpacking import copy_in
from neurosweep.errors import UserError


def rows(cohort, *columns):
    return [tuple(row) for row in cohort.manifest[list(columns)].to_numpy()]


def reasons(cohort):
    return sorted(entry.kind for entry in cohort.summary.left_out)


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["Dataset/Very_Mild/a.JPG", "Dataset/Zero/b.png"], [("Very_Mild", ""), ("Zero", "")]),
        (["x/Test/AD/a.png", "x/train/Final CN JPEG/CN (1).jpg"], [("AD", "test"), ("Final CN JPEG", "train")]),
        (["a/train/1.bmp", "b/val/1.webp"], [("a", "train"), ("b", "validation")]),
        (
            ["test/mild demented/1.tif", "train/Mild_Demented/1.png"],
            [("Mild_Demented", "test"), ("Mild_Demented", "train")],
        ),
        (["north/AD/1.png", "south/CN/1.png"], [("AD", ""), ("CN", "")]),
        (["AD/axial/1.png", "CN/coronal/1.png"], [("AD", ""), ("CN", "")]),
        (["wrap/AD/p01/1.png", "wrap/AD/p02/1.png"], [("AD", ""), ("AD", "")]),
        (["AD vs CN/0/1.png", "AD vs CN/1/1.png"], [("0", ""), ("1", "")]),
        (["CDR-0.5/1.png", "CDR-0/1.png"], [("CDR-0.5", ""), ("CDR-0", "")]),
    ],
)
def test_class_folders_give_labels_and_the_shipped_split(put, take, paths, expected):
    put(*paths)
    put(".DS_Store", "__MACOSX/AD/._a.png", "Thumbs.db", "README.md", content=b"stray")
    cohort = take()
    assert rows(cohort, "label", "shipped") == expected
    assert rows(cohort, "path", "file") == [(path, Path("data", path)) for path in paths]
    assert cohort.summary.left_out == []


def test_names_give_subjects_and_visits(put, take):
    put(
        "AD/ADNI_002_S_0295_MR_Axial_T2_STAR__br_raw_20110602_1_S1_I9.jpg",
        "AD/adni_002_s_0295_mr_axial_t2_star__br_raw_20110602_2_s1_i9.jpg",
        "AD/adni_002_s_0295_mr_axial_t2_star__br_raw_20130602_2_s2_i10.jpg",
        "CN/OAS1_0001_MR1_mpr-1_100.jpg",
        "CN/OAS1_0001_MR1_mpr-2_100.jpg",
        "CN/OAS1_0001_MR2_mpr-1_100.jpg",
        "CN/Patient_7_slice_1.png",
        "CN/p08/1.png",
    )
    cohort = take()
    scans = cohort.manifest.groupby("subject")["scan"].nunique().to_dict()
    assert scans == {"002_S_0295": 2, "OAS1_0001": 2, "patient_7": 1, "p08": 1}
    assert (cohort.summary.subjects_from, cohort.summary.subject_level) == ("names", True)


def test_augmented_copies_beside_originals_are_left_out(put, take):
    put("Augmented Set/AugmentedAlzheimerDataset/Mild/f3a.jpg", "Augmented Set/OriginalDataset/Mild/1.jpg")
    put("Augmented Set/OriginalDataset/Non/12-Aug-2020.jpg")
    cohort = take()
    assert rows(cohort, "label") == [("Mild",), ("Non",)]
    assert reasons(cohort) == ["augmented copy"]


@pytest.fixture
def adni(put):
    scans = [
        ("002_S_0295", "MPRAGE", "2006-04-18", 11),
        ("002_S_0295", "MPRAGE_REPEAT", "2006-04-18", 10),
        ("002_S_0295", "MPR__GradWarp__N3", "2006-04-18", 9),
        ("002_S_0295", "Axial_T2-FLAIR", "2006-04-18", 12),
        ("002_S_0295", "3_Plane_Localizer", "2006-04-18", 8),
        ("002_S_0295", "MP-RAGE", "2008-07-02", 20),
        ("011_S_0010", "MPRAGE", "2007-01-05", 30),
    ]
    table = ['"Image Data ID","Subject","Group","Sex","Age","Visit","Description","Acq Date"']
    for subject, series, date, image in scans:
        put(f"ADNI/{subject}/{series}/{date}_08_20_30.0/I{image}/scan.nii")
        group = "MCI" if subject == "002_S_0295" else "CN"
        table.append(f'"{"I" * (image % 2)}{image}","{subject}","{group}","M","{image + 60}","1","{series}","1/2/2006"')
    put("collection.csv", content="\n".join(table))


def test_an_adni_download_gives_one_t1_for_each_visit(adni, take):
    cohort = take()
    expected = [("002_S_0295", "MCI", "80"), ("002_S_0295", "MCI", "71"), ("011_S_0010", "CN", "90")]
    assert rows(cohort, "subject", "label", "age") == expected
    assert cohort.manifest["scan"].is_unique
    assert reasons(cohort) == ["another sequence", "localiser", "repeat or derived copy", "repeat or derived copy"]


def test_the_params_choose_the_sequence_and_the_copy(adni, take):
    flair = take(sequence="flair")
    assert (rows(flair, "age"), flair.summary.sequence) == ([("72",)], "FLAIR")
    assert ("69",) in rows(take(prefer="gradwarp"), "age")


@pytest.mark.parametrize("key", ["PTID", "RID"])
def test_each_visit_takes_the_nearest_diagnosis(adni, take, tmp_path, key):
    first, second = ("002_S_0295", "011_S_0010") if key == "PTID" else (295, 10)
    lines = [f"{key},EXAMDATE,DIAGNOSIS", f"{first},2006-05-01,2", f"{first},2008-02-01,2", f"{first},2008-08-01,3"]
    (tmp_path / "dx.csv").write_text("\n".join([*lines, f"{second},2009-01-05,1"]))
    cohort = take(diagnoses="dx.csv")
    assert rows(cohort, "age", "label") == [("80", "AD"), ("71", "MCI")]
    assert "no diagnosis within 183 days" in cohort.summary.left_out[-1].reason


def test_oasis_1_takes_the_average_and_labels_it_by_cdr(put, take):
    for visit in ("OAS1_0001_MR1", "OAS1_0001_MR2", "OAS1_0002_MR1", "OAS1_0003_MR1"):
        stem = f"disc1/{visit}/PROCESSED/MPRAGE/T88_111/{visit}_mpr_n4_anon_111_t88"
        put(f"{stem}_gfc.hdr", f"{stem}_masked_gfc.hdr", f"disc1/{visit}/RAW/{visit}_mpr-1_anon.hdr")
        put(f"disc1/{visit}/FSL_SEG/{visit}_mpr_n4_anon_111_t88_masked_gfc_fseg.hdr")
    table = "ID,M/F,Age,CDR\nOAS1_0001_MR1,F,74,0\nOAS1_0001_MR2,F,74,\nOAS1_0002_MR1,M,73,0.5\nOAS1_0003_MR1,M,20,\n"
    put("oasis_cross-sectional.csv", content=table)
    cohort = take()
    expected = [("OAS1_0001", "NonDemented", "F"), ("OAS1_0002", "VeryMildDemented", "M")]
    assert rows(cohort, "subject", "label", "sex") == expected
    assert cohort.manifest["path"].str.endswith("t88_gfc.hdr").all()
    assert reasons(cohort).count("no label") == 6


def test_oasis_2_keeps_each_visit_s_label(put, take):
    put(*(f"OAS2_RAW_PART1/OAS2_0001_MR{visit}/RAW/mpr-{n}.nifti.hdr" for visit in (1, 2) for n in (1, 2)))
    table = "Subject ID,MRI ID,Group,CDR\nOAS2_0001,OAS2_0001_MR1,Converted,0\nOAS2_0001,OAS2_0001_MR2,Converted,1\n"
    put("oasis_longitudinal.csv", content=table)
    assert rows(take(), "subject", "label") == [("OAS2_0001", "NonDemented"), ("OAS2_0001", "MildDemented")]


def test_bids_joins_participants_and_sessions(put, take):
    put("sub-01/ses-1/anat/sub-01_ses-1_T1w.nii.gz", "sub-01/ses-2/anat/sub-01_ses-2_T1w.nii.gz")
    put("sub-010/anat/sub-010_run-1_T1w.nii.gz", "sub-010/anat/sub-010_run-2_T1w.nii.gz")
    put("sub-010/anat/sub-010_T2w.nii.gz", "derivatives/prep/sub-010/anat/sub-010_desc-preproc_T1w.nii.gz")
    put("participants.tsv", content="participant_id\tsex\tdiagnosis\nsub-01\tfemale\tn/a\nsub-010\tM\tCN\n")
    put("sub-01/sub-01_sessions.tsv", content="session_id\tdiagnosis\nses-1\tMCI\nses-2\tAD\n")
    cohort = take()
    assert rows(cohort, "subject", "label", "sex") == [
        ("sub-01", "MCI", "F"),
        ("sub-01", "AD", "F"),
        ("sub-010", "CN", "M"),
    ]
    assert cohort.manifest["path"].iloc[-1].endswith("run-1_T1w.nii.gz")


def test_a_zip_gives_what_its_folder_gives(put, take, data, tmp_path):
    put("wrap/train/AD/1.png", "wrap/test/CN/1.png")
    copy_in(tmp_path / shutil.make_archive(tmp_path / "set", "zip", data), tmp_path / "copy")
    assert take(path="copy").manifest.drop(columns="file").equals(take().manifest.drop(columns="file"))


def test_a_zip_that_points_outside_its_folder_leaves_nothing(tmp_path):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr("AD/1.png", "x")
        archive.writestr("..\\..\\escaped.png", "x")
    with pytest.raises(UserError, match="outside"):
        copy_in(tmp_path / "set.zip", tmp_path / "study" / "raw")
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["set.zip"]


def test_parquet_labels_take_their_names_from_the_schema(put, data):
    def png(seed):
        Image.fromarray(np.random.default_rng(seed).integers(0, 255, (32, 32), np.uint8)).save(
            out := io.BytesIO(), "PNG"
        )
        return {"bytes": out.getvalue(), "path": None}

    put("README.md", content="A data set")
    metadata = {"huggingface": json.dumps({"info": {"features": {"label": {"names": ["Mild", "../Non"]}}}})}
    for index, split in enumerate(["test", "train"]):
        columns = {"image": [png(index), png(index + 2)], "label": [1, 0], "patient": [f"{index}a", f"{index}b"]}
        parquet.write_table(pyarrow.table(columns, metadata=metadata), data / f"{split}-00000-of-00001-ab.parquet")
    with open_cohort(data) as cohort:
        assert sorted(rows(cohort, "subject", "label", "shipped")) == [
            ("0a", "../Non", "test"),
            ("0b", "Mild", "test"),
            ("1a", "../Non", "train"),
            ("1b", "Mild", "train"),
        ]


def test_added_scans_join_their_subjects_and_classes(put, take):
    put("old/Mild_X/sub-01_a.png", "old/Other/sub-02_a.png", "new/mild x/sub-01_a.png")
    cohort = take(path="data/old", added=[{"path": "data/new"}])
    assert rows(cohort, "subject", "label") == [("sub-01", "Mild_X"), ("sub-02", "Other"), ("sub-01", "Mild_X")]
    assert cohort.manifest["scan"].is_unique and cohort.manifest["path"].is_unique


def test_every_bad_file_is_listed_with_its_reason(put, take, data, caplog):
    put("AD/good.png", "AD/cut.jpg", "AD/cut.nii.gz")
    for name in ("cut.jpg", "cut.nii.gz"):
        put(f"AD/{name}", content=(data / "AD" / name).read_bytes()[:700])
    put("AD/empty.png", "AD/empty.dcm", "AD/other.mnc", content=b"")
    put("AD/black.png", content=np.zeros((8, 8), np.uint8))
    cohort = take()
    assert rows(cohort, "path") == [("AD/good.png",)]
    assert reasons(cohort) == ["blank", *["unreadable"] * 4, "unsupported format"]
    assert all(name in caplog.text for name in ("cut.jpg", "cut.nii.gz", "empty.png", "empty.dcm"))


def test_scans_without_labels_are_refused_for_a_study_and_found_for_prediction(put, take, data):
    put("a_T1w.nii", "a_FLAIR.nii", "b.png")
    with pytest.raises(UserError, match="folder for each class"):
        take()
    with find_scans([data], group=False) as scans:
        assert [scan.shown.name for scan in scans] == ["a_T1w.nii", "b.png"]


def test_inputs_name_each_dependency_once():
    config = DataConfig(labels="data/raw/labels.csv", diagnoses="dx.csv", added=[{"path": "new", "labels": "new.csv"}])
    assert config.inputs() == ["data/raw", "new", "new.csv", "dx.csv"]
