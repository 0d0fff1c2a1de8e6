import pytest

from neurosweep.errors import UserError

ADNI = ["007_S_0410", "012_S_0007", "031_S_0012"]


@pytest.fixture
def adni(put):
    put(*(f"ADNI/{who}/MPRAGE/2008-05-14_09_30_00.0/I{n}/ADNI_{who}_MR_I{n}.nii" for n, who in enumerate(ADNI, 100)))


@pytest.mark.parametrize(
    "table",
    [
        "RID,DX\n410,CN\n7,AD\n12,MCI\n31,AD\n2008,AD\n",
        "Phase,ID,RID,DX\n1,12,410,CN\n1,31,7,AD\n1,410,12,MCI\n1,7,55,CN\n",
        "RID,DX\n410.0,CN\n0007,AD\n12,MCI\n",
        "ID,PTID,RID,DX\n12,007_s_0410,410,CN\n7,012_S_0007,7,AD\n31,031_S_0012,12,MCI\n",
        "participant_id,diagnosis\nsub-ADNI007S0410,CN\nsub-ADNI012S0007,AD\nsub-ADNI031S0012,MCI\n",
    ],
)
def test_adni_is_matched_by_the_whole_id_or_the_roster_id(adni, put, take, table):
    put("labels.csv", content=table)
    assert dict(take().manifest[["subject", "label"]].to_numpy()) == dict(zip(ADNI, ["CN", "AD", "MCI"], strict=True))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("ID,DX\n7,AD\n12,CN\n2008,CN\n", "must be named RID"),
        ("subject,DX\n007,AD\n012_S,CN\n", "no scan matches '007'"),
        ("PTID,RID,DX\n007_S_0410,7,CN\n012_S_0007,410,AD\n", "row 2 by the column 'ptid', but .* row 3 by 'rid'"),
        ("Image Data ID,Subject,Group\nI100,012_S_0007,AD\n", "whose name says 007_S_0410, but its subject is '012_S"),
        ("RID,EXAMDATE,DXCURREN,DIAGNOSIS\n7,2008-05-01,1,3\n", "DXCURREN says CN and DIAGNOSIS says AD"),
    ],
)
def test_pieces_of_an_id_match_nothing_and_columns_that_disagree_are_named(adni, put, take, table, message):
    put("labels.csv", content=table)
    with pytest.raises(UserError, match=message):
        take(labels="data/labels.csv")


@pytest.mark.parametrize("given", [{}, {"labels": "data/dx.csv"}, {"diagnoses": "data/dx.csv"}])
@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (
            "Phase,ID,RID,EXAMDATE,DXCHANGE,DXCURREN,DIAGNOSIS\nADNI1,1,410,2008-05-01,,2,\nADNI2,2,410,2012-05-01,5,,\n"
            "ADNIGO,3,7,2008-06-01,7,-4,\nADNI3,4,12,2008-05-20,,,3.0\nADNI3,5,12,-4,,,1\nADNI3,6,12,2008-05-14,,,\n",
            ["MCI", "CN", "AD"],
        ),
        (
            "PTID,RID,VISDATE,EXAMDATE,CDGLOBAL\n007_S_0410,410,2008-05-01,,0\n007_S_0410,410,2009-05-01,,1\n"
            "012_S_0007,7,2008-05-14,,-1\n012_S_0007,7,,2008-04-01,0.5\n031_S_0012,12,2008-05-01,,2\n",
            ["NonDemented", "VeryMildDemented", "ModerateDemented"],
        ),
    ],
    ids=["DXSUM", "CDR"],
)
def test_adni_s_clinical_tables_label_each_scan_by_date(adni, put, labels, given, table, expected):
    put("dx.csv", content=table)
    assert labels(*ADNI, **given) == dict(zip(ADNI, expected, strict=True))


def test_two_tables_in_the_data_that_disagree_are_both_named(adni, put, take):
    put("collection.csv", content="Image Data ID,Subject,Group\nI100,007_S_0410,MCI\n")
    put("DXSUM.csv", content="RID,EXAMDATE,DXCURREN\n410,2008-05-01,3\n")
    with pytest.raises(UserError, match=r"AD in DXSUM\.csv, but MCI in collection\.csv"):
        take()
    assert take(diagnoses="data/DXSUM.csv").manifest["label"].tolist() == ["AD"]


@pytest.mark.parametrize(
    "table",
    [
        "OASISID,OASIS_session_label,days_to_visit,age at visit,CDRTOT\nOAS30001,OAS30001_UDSb4_d0000,0,65,0\n"
        "OAS30001,OAS30001_UDSb4_d0722,722,67,0.5\nOAS30002,OAS30002_UDSb4_d0000,0,70,1\n",
        "ADRC_ADRCCLINICALDATA ID,Subject,Date,cdr\nOAS30001_ClinicalData_d0000,OAS30001,,0\n"
        "OAS30001_ClinicalData_d0722,OAS30001,,0.5\nOAS30002_ClinicalData_d0000,OAS30002,,1\n",
        "OASIS_session_label,CDRTOT\nOAS30001_UDSb4_d0000,0\nOAS30001_UDSb4_d0722,0.5\nOAS30002_UDSb4_d0000,1\n",
    ],
)
def test_oasis_3_takes_the_clinical_visit_nearest_in_days(put, labels, table):
    put("OAS30001_MR_d0129/anat2/sub-OAS30001_ses-d0129_run-01_T1w.nii.gz")
    put("OAS30001_MR_d0129/anat3/sub-OAS30001_ses-d0129_run-02_T1w.nii.gz")
    put("sub-OAS30001/ses-d0757/anat/sub-OAS30001_ses-d0757_T1w.nii.gz", "OAS30002_MR_d2340/T1w.nii.gz")
    put("clinical.csv", content=table)
    put("sessions.csv", content="Label,Subject\nOAS30001_MR_d0129,OAS30001\n")
    assert labels("d0129", "d0757") == {"d0129": "NonDemented", "d0757": "VeryMildDemented"}


@pytest.mark.parametrize("dates", ["aibl_mri3meta_2018.csv", "collection.csv"])
def test_aibl_s_undated_diagnoses_find_their_visits(put, labels, dates):
    for number, (roster, day) in enumerate([(10, "2006-10-03"), (10, "2008-04-02"), (2006, "2007-01-05")]):
        put(f"AIBL/{roster}/MPRAGE_ADNI_confirmed/{day}_10_00_00.0/I{number}/AIBL_{roster}_MR_I{number}.nii")
    put("dx.csv", content="RID,SITEID,VISCODE,DXCURREN\n10,1,bl,2\n10,1,m18,3\n10,1,m36,-4\n2006,1,bl,1\n")
    if dates == "collection.csv":
        put(dates, content="Image Data ID,Subject,Visit\nI0,10,Base\nI1,10,18 Mo\nI2,2006,bl\n")
    else:
        put(dates, content="RID,SITEID,VISCODE,EXAMDATE\n10,1,bl,10/03/2006\n10,1,m18,04/02/2008\n2006,1,bl,01/05/2007")
    assert labels("I0", "I1", "I2", diagnoses="data/dx.csv") == {"I0": "MCI", "I1": "AD", "I2": "CN"}


def test_nacc_s_mri_table_dates_the_scans_for_its_visits(put, take):
    put("mri12ni/mprage.nii", "mri13/mprage.nii", "mri14ni/mprage.nii")
    sessions = ["NACC000001,mri12.zip,2010,3,4", "NACC000001,mri13.zip,2013,3,4", "NACC000002,mri14.zip,2010,1,1"]
    put("mri.csv", content="\n".join(["NACCID,NACCMRFI,MRIYR,MRIMO,MRIDY", *sessions]))
    visits = ["NACC000001,2010,2,1,2,3", "NACC000001,2013,5,1,2,4", "NACC000002,2010,2,1,1,1"]
    header = "NACCID,VISITYR,VISITMO,VISITDAY,SEX,NACCUDSD" + "".join(f",V{n}" for n in range(900))
    put("uds.csv", content="\n".join([header, *visits]))
    assert take(labels="data/mri.csv", diagnoses="data/uds.csv").manifest[
        ["subject", "label", "sex"]
    ].to_numpy().tolist() == [["NACC000001", "MCI", "F"], ["NACC000001", "Dementia", "F"], ["NACC000002", "CN", "M"]]


def test_freesurfer_gives_one_t1_for_each_visit(put, take):
    for folder in "bert", "p01_v1", "p01_v1.long.p01", "p01_v2", "fsaverage":
        put(*(f"{folder}/mri/{name}.mgz" for name in ("T1", "aseg", "wm", "brainmask", "norm", "orig/001", "filled")))
    put("labels.csv", content="subject,label\nbert,CN\np01,AD\n")
    found = take().manifest
    assert found["path"].str.endswith("mri/T1.mgz").all()
    assert found["subject"].tolist() == ["bert", "p01", "p01"]


def test_a_site_before_the_subject_is_not_taken_for_the_subject(put, take):
    put("01/007.png", "01/012.png", "02/001.png")
    put("labels.csv", content="subject,label\n1,AD\n2,AD\n7,CN\n12,MCI\n")
    with pytest.raises(UserError, match=r"could be '01' \(labels.csv, row 2\) or '007' \(labels.csv, row 4\)"):
        take()


def test_slice_numbers_that_recur_are_not_a_second_reading(put, labels):
    put("1/1.png", "1/2.png", "1/3.png", "2/1.png", "2/2.png", "2/3.png")
    put("labels.csv", content="subject,label\n1,AD\n2,CN\n3,MCI\n")
    assert all(label == {"1": "AD", "2": "CN"}[path[0]] for path, label in labels().items())


def test_two_key_columns_that_disagree_stop_until_one_is_chosen(put, take, labels):
    put("1.nii", "2.nii")
    put("labels.csv", content="ID,subject,label\n1,2,AD\n2,1,CN\n")
    with pytest.raises(UserError, match=r"by the column 'subject', but .* by 'id'.*key_column"):
        take()
    assert labels(key_column="ID") == {"1.nii": "AD", "2.nii": "CN"}
    assert labels(key_column="subject") == {"1.nii": "CN", "2.nii": "AD"}


def test_labels_are_text(put, take):
    written = ["230265002", "230265004", "1-2", "12", "007", "1.0", "1", "0,5", "10"]
    put(*(f"{n}.png" for n in range(len(written))))
    put("labels.csv", content="path;label\n" + "".join(f"{n}.png;{label}\n" for n, label in enumerate(written)))
    assert take(order=[*written, "0.5"]).manifest["label"].tolist() == [
        "230265002",
        "230265004",
        "1-2",
        "12",
        "007",
        "1",
        "1",
        "0.5",
        "10",
    ]
