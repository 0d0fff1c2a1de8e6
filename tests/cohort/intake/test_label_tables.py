import openpyxl
import pytest

from neurosweep.cohort.labels import tables
from neurosweep.errors import UserError

CLEAN = "path,label,subject,age\nscans/a.png,AD,007,71.5\nscans/b.png,CN,7,60\nscans/c.png,MCI,012,80\n"
EXPECTED = [["scans/a.png", "AD", "007", "71.5"], ["scans/b.png", "CN", "7", "60"], ["scans/c.png", "MCI", "012", "80"]]


@pytest.fixture
def labelled(put, take, tmp_path):
    put("scans/a.png", "scans/b.png", "scans/c.png")

    def run(text=CLEAN, **settings):
        if text:
            (tmp_path / "labels.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        cohort = take(**{"labels": "labels.csv"} | settings)
        return cohort.manifest[["path", "label", "subject", "age"]].to_numpy().tolist()

    return run


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace("71.5", "71,5"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\n,,,\n\n"),
        "Memory clinic, 2024\nExported by hand\n\n" + CLEAN,
        CLEAN.replace("path,label,subject,age", "File Name,Diagnosis,Patient ID,AGE"),
        CLEAN.replace("scans/", "C:\\Users\\me\\Scans\\"),
        CLEAN.replace("scans/", "").replace(".png", ""),
        CLEAN + "scans/a.png,AD,007,71.5\n",
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_result(labelled, text):
    assert labelled(text) == EXPECTED


def test_a_workbook_gives_the_clean_result(labelled, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet()
    for row in [["path", "label", "subject", "age"], *([*row[:2], int(row[2]), float(row[3])] for row in EXPECTED)]:
        sheet.append(row)
    sheet["C2"].number_format = sheet["C4"].number_format = "000"
    book.save(tmp_path / "labels.xlsx")
    assert labelled(None, labels="labels.xlsx") == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "scans/a.png,CN,007,70\n", "row 5: scans/a.png has the label 'CN' here and 'AD' in labels.csv, row 2"),
        (CLEAN.replace("71.5", "71,5"), "row 2: 5 cells under 4 headings"),
        (CLEAN.replace("CN", "#REF!"), "row 3: the label '#REF!' is a spreadsheet error"),
        (CLEAN.replace("age", "label"), "row 1: two columns are named 'label'"),
        (CLEAN.replace("label", "cdr"), "row 2: 'AD' is not a CDR"),
        (CLEAN.replace("label", "outcome"), "no column of labels"),
        (CLEAN.replace(".png", "x.png"), "row 2: no scan matches 'scans/ax.png'. Closest: 'scans/a.png'"),
        (CLEAN.partition("\n")[2], "no header row"),
        (CLEAN.partition("\n")[0], "no rows"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_row_and_the_cause(labelled, text, message):
    with pytest.raises(UserError, match=message):
        labelled(text)


def test_ids_match_without_their_zeros_unless_that_is_ambiguous(put, take):
    put("007_slice_12.png", "0012/1.png", "3.png", "03.png")
    put("labels.csv", content="subject,label\n7,AD\n12,CN\n3,MCI\n")
    cohort = take()
    assert dict(cohort.manifest[["path", "label"]].to_numpy()) == {
        "007_slice_12.png": "AD",
        "0012/1.png": "CN",
        "3.png": "MCI",
    }
    assert [(entry.path, entry.reason) for entry in cohort.summary.left_out] == [("03.png", "no label")]


@pytest.mark.parametrize("paths", [("001/2.png", "002/1.png"), ("2/1.png", "1/2.png")])
def test_numbered_folders_are_subjects_or_classes_as_the_table_shows(put, take, paths):
    put(*paths)
    labels = ("AD", "CN") if paths[0].startswith("00") else ("2", "1")
    put("labels.csv", content=f"subject,label\n1,{labels[0]}\n2,{labels[1]}\n")
    assert take().manifest.set_index("path").loc[list(paths), "subject"].tolist() == ["1", "2"]


def test_a_name_that_fits_files_in_several_folders_is_refused(put, take):
    put("x/1.png", "y/1.png")
    put("labels.csv", content="file,label\n1.png,AD\n")
    with pytest.raises(UserError, match=r"row 2: '1\.png' fits both x/1\.png and y/1\.png"):
        take(labels="data/labels.csv")


@pytest.mark.parametrize(("labels", "used"), [(("AD", "CN"), True), (("1", "0"), False)])
def test_a_table_that_was_only_found_does_not_overrule_class_folders(put, take, labels, used):
    put("AD/1.png", "CN/1.png")
    put("train.csv", content=f"path,label,age\nAD/1.png,{labels[0]},70\nCN/1.png,{labels[1]},71\n")
    manifest = take().manifest
    assert (manifest["label"].tolist(), "age" in manifest) == (["AD", "CN"], used)


def test_a_table_of_subjects_adds_to_class_folders(put, take):
    put("AD/1.png", "CN/1.png")
    put("who.csv", content="path,subject\nAD/1.png,a\nCN/1.png,b\n")
    assert take().manifest[["label", "subject"]].to_numpy().tolist() == [["AD", "a"], ["CN", "b"]]


@pytest.mark.parametrize(
    ("settings", "labels"),
    [
        ({"merge": {"Impaired": ["mci", "AD"]}}, ["Impaired", "CN", "Impaired"]),
        ({"drop": ["MCI"]}, ["AD", "CN"]),
        ({"select": {"Age": {"min": 60, "max": 75}}}, ["AD", "CN"]),
        ({"select": {"age": [80, 60.0]}}, ["CN", "MCI"]),
        ({"select": {"age": 80}}, ["MCI"]),
        ({"label_column": "Age"}, ["71.5", "60", "80"]),
    ],
)
def test_classes_are_merged_dropped_and_selected(labelled, settings, labels):
    assert [row[1] for row in labelled(**settings)] == labels


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"drop": ["MIC"]}, "Closest: 'MCI'"),
        ({"merge": {"X": ["AD"]}, "drop": ["AD"]}, "twice"),
        ({"select": {"aeg": [1]}}, "Closest: 'age'"),
        ({"select": {"age": {"min": 99}}}, r"not selected \(3\)"),
    ],
)
def test_a_setting_that_fits_nothing_is_refused(labelled, settings, message):
    with pytest.raises(UserError, match=message):
        labelled(**settings)


def test_day_and_month_are_told_apart_by_the_column_or_refused(tmp_path):
    def read(*dates):
        (tmp_path / "dx.csv").write_text("subject,date\n" + "".join(f"a,{date}\n" for date in dates))
        return sorted(tables.dates(tables.read_table(tmp_path / "dx.csv")).values())

    assert read("01/02/2024", "13/02/2024", "3 Mar 2024", "2024-04-05 10:30") == [
        "2024-02-01",
        "2024-02-13",
        "2024-03-03",
        "2024-04-05",
    ]
    with pytest.raises(UserError, match="row 2: '01/02/2024' could be day first or month first"):
        read("01/02/2024")
    with pytest.raises(UserError, match="row 3: 'soon' is not a date"):
        read("2024-01-02", "soon")
