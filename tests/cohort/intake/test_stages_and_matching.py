import pytest

from neurosweep.errors import UserError


@pytest.fixture
def cohort(put, take):
    def make(header, rows, **settings):
        put(*(f"{number}.png" for number in range(len(rows))))
        put("labels.csv", content="\n".join([f"path,{header}", *(f"{n}.png,{row}" for n, row in enumerate(rows))]))
        return take(**{"order": "auto"} | settings)

    return make


@pytest.mark.parametrize(
    "stages",
    [
        ["CN", "SMC", "EMCI", "MCI", "LMCI", "AD"],
        ["NonDemented", "VeryMildDemented", "MildDemented", "ModerateDemented", "SevereDemented"],
        ["No Impairment", "Very_Mild_Impairment", "Mild Impairment"],
        ["Final CN JPEG", "Final MCI JPEG", "Final AD JPEG"],
        ["Nondemented", "Demented"],
        ["0.5", "2", "10"],
    ],
)
def test_known_stages_come_in_their_order(cohort, stages):
    summary = cohort("label", stages[::-1]).summary
    assert (summary.classes, summary.ordered) == (stages, True)


def test_other_classes_are_ordered_only_by_the_setting(cohort):
    assert not cohort("label", ["late", "early", "FTD"]).summary.ordered
    assert cohort("label", ["late", "early", "FTD"], order=["Early", "late", "ftd"]).summary.classes[-1] == "FTD"
    with pytest.raises(UserError, match="leaves out the class 'FTD'"):
        cohort("label", ["late", "early", "FTD"], order=["early", "late"])


def test_a_score_is_not_classes_until_it_has_bins(cohort):
    with pytest.raises(UserError, match=r"17 numbers from 14 to 30.*data\.bins"):
        cohort("label", range(14, 31))
    named = cohort("label", range(14, 31), bins={"Impaired": {"max": 23}, "Normal": {"min": 26}})
    assert named.manifest["label"].value_counts().to_dict() == {"Impaired": 10, "Normal": 5}
    cut = cohort("label", range(14, 31), bins=[20, 26])
    assert cut.summary.classes == ["under 20", "from 20 to under 26", "from 26"]
    assert cut.manifest["label"].value_counts()[cut.summary.classes].tolist() == [6, 6, 5]


def test_a_matched_cohort_keeps_only_people_with_a_partner(cohort):
    rows = ["AD,70,F", "AD,80,M", "AD,95,F", "CN,71,F", "CN,79,F", "CN,81,M", "CN,25,M", "CN,,F", "CN,73,F"]
    found = cohort("label,age,gender", rows, match=["Age", "gender"]).manifest
    assert found[["label", "age", "sex"]].agg(",".join, axis=1).tolist() == ["AD,70,F", "AD,80,M", "CN,71,F", "CN,81,M"]
    with pytest.raises(UserError, match=r"data\.match: the label table has no column 'site'"):
        cohort("label,age,gender", rows, match=["site"])
