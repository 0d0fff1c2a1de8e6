import json
import shutil

import nibabel
import numpy as np
import pytest

from neurosweep.imaging.config import PreprocessConfig
from neurosweep.imaging.intensity import on_one_scale
from neurosweep.imaging.read import content_digest, read_image
from neurosweep.imaging.stack import write_stack

RAMP = np.linspace(0, 1, 256).reshape(16, 16)


@pytest.mark.parametrize("t1", ["MPR__GradWarp__N3__Scaled", "MPR-R__GradWarp", "MT1__GradWarp__N3m", "MPR____N3"])
@pytest.mark.parametrize("other", ["Double_TSE", "HighResHippocampus", "Something_New"])
def test_adni_s_preprocessed_t1_beats_other_names(put, labels, t1, other):
    put(*(f"CN/007_S_0410/{name}/2008-05-14_09_30_00.0/I{n}/scan.nii" for n, name in enumerate([other, t1])))
    assert labels("I0", "I1") == {"I1": "CN"}


@pytest.mark.parametrize(
    "other",
    [
        "sub-02/func/sub-02_task-rest_sbref.nii.gz",
        "derivatives/prep/sub-02/func/sub-02_space-T1w_boldref.nii.gz",
        "sub-02/fmap/sub-02_magnitude1.nii.gz",
        "sub-02/anat/sub-02_part-phase_T1w.nii.gz",
        "sub-02/anat/sub-02_echo-2_T1w.nii.gz",
        "sub-02/anat/sub-02_R1map.nii.gz",
        "sub-02/anat/sub-02_acq-T1w_defacemask.nii.gz",
        "derivatives/prep/sub-01/anat/sub-01_desc-preproc_T1w.nii.gz",
        "derivatives/freesurfer/sub-01/mri/T1.mgz",
    ],
)
def test_bids_takes_only_what_its_names_call_a_t1(put, labels, other):
    put(t1 := "sub-01/ses-a/anat/sub-01_ses-a_T1w.nii.gz", other)
    put("participants.tsv", content="participant_id\tdiagnosis\nsub-01\tCN\nsub-02\tAD\n")
    assert labels() == {t1: "CN"}


@pytest.mark.parametrize(
    ("description", "tags", "reason"),
    [
        ("MPRAGE", {"ImageType": ["ORIGINAL", "PRIMARY", "P", "ND"]}, "phase image"),
        ("MPRAGE", {"EchoNumbers": 2}, "later echo"),
        ("Head routine", {"Modality": "CT"}, "not an MRI"),
        ("Brain", {"Modality": "PT"}, "another sequence: PET"),
        ("Axial", {"EchoTime": 98, "RepetitionTime": 4000}, "another sequence: T2"),
        ("Axial", {"EchoTime": 120, "InversionTime": 2500}, "another sequence: FLAIR"),
        ("Axial", {"EchoTime": 12, "RepetitionTime": 3000, "ScanningSequence": "SE"}, "another sequence: PD"),
        ("Run 1", {"EchoTime": 30, "ScanningSequence": "EP"}, "another sequence: BOLD"),
    ],
)
def test_dicom_tags_speak_against_a_series(dicom, take, description, tags, reason):
    dicom("CN/p1/a", "Head", EchoTime=3, InversionTime=900)
    dicom("CN/p1/b", "Head")
    dicom("AD/p2/a", description, **tags)
    cohort = take()
    assert cohort.manifest["path"].tolist() == ["CN/p1/a"]
    assert [entry.reason.startswith(reason) for entry in cohort.summary.left_out] == [True, False]


def test_of_unnumbered_echoes_in_one_series_the_first_is_taken(dicom, take, data):
    dicom("CN/p1/a", stem="a", SeriesInstanceUID="1.3", EchoTime=5.4)
    first = dicom("CN/p1/a", stem="b", SeriesInstanceUID="1.3", EchoTime=1.7)
    (path,) = take().manifest["path"]
    np.testing.assert_array_equal(read_image(data / path).values, first)


def test_an_unnamed_volume_stays_only_where_nothing_is_better_or_against_it(put, labels):
    put("CN/p1/t1.nii", "CN/p1/other.nii", "CN/p2/scan.nii", "AD/p3/scan.nii", "AD/p6/scan_ph.nii")
    put("AD/p7/func/run1.nii", "AD/p8/ct.nii")
    put("AD/p3/scan.json", content=json.dumps({"Modality": "MR", "EchoTime": 0.1}))
    noise = np.random.default_rng(0).integers(0, 99, (12, 12, 6), np.int16)
    put("AD/p4/scan.nii", content=noise % 4)
    put("AD/p5/scan.nii", content=np.where(noise < 50, -1000, noise).astype(np.int16))
    assert labels() == {"CN/p1/t1.nii": "CN", "CN/p2/scan.nii": "CN"}


@pytest.mark.parametrize("oddity", [{"SpacingBetweenSlices": 0}, {"SliceThickness": 0}, {"preamble": False}, {}])
def test_ordinary_oddities_of_dicom_change_no_voxel(dicom, take, data, oddity):
    values = dicom("CN/p1", **oddity)
    shutil.copy(data / "CN/p1/3.dcm", data / "CN/p1/3 (1).dcm")
    assert take().manifest["path"].tolist() == ["CN/p1"]
    image = read_image(data / "CN/p1")
    np.testing.assert_array_equal(image.values, values)
    np.testing.assert_allclose(image.spacing, 4)


def test_mgz_and_a_nifti_with_no_valid_time_unit_give_the_same_volume(tmp_path):
    values, affine = np.random.default_rng(0).integers(0, 99, (5, 6, 7), np.int16), np.diag([-2.0, 3, 4, 1])
    nibabel.MGHImage(values, affine).to_filename(tmp_path / "a.mgz")
    odd = nibabel.Nifti1Image(values, affine)
    odd.header["xyzt_units"] = 2 | 56
    for image in read_image(tmp_path / "a.mgz"), read_image(odd.to_bytes()):
        np.testing.assert_array_equal(image.values, values[::-1])
        np.testing.assert_allclose(image.spacing, [2, 3, 4])


def test_nifti_slices_are_one_scan_with_the_plane_and_order_of_their_headers(put, take, data):
    put("CN/sub-1_axl.nii", content=(900 * RAMP).astype(np.int16))
    for name, place in ("a", 4), ("b", -2):
        affine = nibabel.affines.from_matvec(np.eye(3), [0, place, 0])
        values = np.random.default_rng(place + 2).integers(0, 999, (16, 1, 12), np.int16)
        nibabel.Nifti1Image(values, affine).to_filename(data / f"CN/sub-1_{name}.nii")
    found = take().manifest
    assert found[["plane", "order"]].to_numpy().tolist() == [["coronal", "2"], ["axial", "1"], ["coronal", "1"]]
    assert found["scan"].nunique() == 1
    # Superior at the top, and the subject's right on the left.
    np.testing.assert_allclose(read_image(data / "CN/sub-1_b.nii").values, values[::-1, 0, ::-1].T / values.max())


@pytest.mark.parametrize("peak", [4095, 16000, 17000, 65535])
def test_16_bit_slices_have_no_cliff_and_share_their_scan_s_scale(put, take, data, tmp_path, peak):
    put("CN/sub-1_1.png", content=(RAMP * peak).astype(np.uint16) | 1)
    put("CN/sub-1_2.png", content=(RAMP.T * peak / 2).astype(np.uint16) | 1)
    found = take().manifest
    files = [tmp_path / file for file in found["file"]]
    scales = found[["gain", "level"]].astype(float).to_numpy().tolist()
    write_stack(files, PreprocessConfig(size=16), tmp_path / "a.npy", tmp_path, scales)
    np.testing.assert_allclose(np.load(tmp_path / "a.npy").max((1, 2)), [255, 127.5], atol=1)
    served = on_one_scale([read_image(file) for file in files])
    np.testing.assert_allclose([image.values.max() for image in served], [1, 0.5], atol=1e-3)
    assert list(map(content_digest, served)) == list(found["digest"])
