import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

from neurosweep.evaluation.groups import groups
from neurosweep.evaluation.summary import summarize


def sizes(name, values):
    masks = groups(pd.Series(values, name=name, index=np.arange(len(values))[::-1]), np.arange(len(values)))
    return {group: mask.sum() for group, mask in masks.items()}


def test_classes_pairs_and_groups_match_scikit_learn(cohort):
    p = cohort([14, 0, 10, 6], slices=3)
    called, sex = p.logits.argmax(axis=1), np.where(p.subject_index % 2, "F", "M")
    found = summarize(p, list("abcd"), pd.DataFrame({"sex": sex, "name": p.subjects}))
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    assert (found["rows"], found["scans"], found["subjects"]) == (90, 30, 30)
    assert found["confusion"] == sk.confusion_matrix(p.labels, called, labels=range(4)).tolist()

    c = found["per_class"]["c"]
    assert [c["precision"], c["recall"], c["f1"]] == pytest.approx(
        sk.precision_recall_fscore_support(p.labels == 2, called == 2, average="binary")[:3]
    )
    assert c["intervals"]["recall"][0] < c["recall"] < c["intervals"]["recall"][1]
    assert (found["per_class"]["b"]["precision"], found["per_class"]["b"]["subjects"]) == (None, 0)

    assert [pair["classes"] for pair in found["pairs"]] == [["a", "c"], ["a", "d"], ["c", "d"]]
    both, margin = p.labels >= 2, p.logits[:, 3] - p.logits[:, 2]
    assert found["pairs"][2]["auc"] == pytest.approx(sk.roc_auc_score(p.labels[both] == 3, margin[both]))

    assert list(found["groups"]) == ["sex"]
    women = found["groups"]["sex"]["F"]
    assert women["accuracy"] == pytest.approx(sk.accuracy_score(p.labels[sex == "F"], called[sex == "F"]))


def test_a_diverged_model_is_summarised_as_undefined(cohort):
    found = summarize(replace(cohort([3, 3]), logits=np.full((6, 2), np.nan)), "ab")
    assert (found["auc"], found["intervals"]["auc"], found["confusion"], found["subjects"]) == (None, None, None, 6)


def test_ages_go_in_decades():
    ages = ["69.9", "70", "79", "101", " 62 ", "65", "n/a", ""]
    assert sizes("age", ages) == {"60–69": 3, "70–79": 2, "100–109": 1, "(missing)": 2}


def test_other_numbers_go_in_quartiles_unless_they_are_few():
    assert sizes("amyloid", range(1, 13)) == {"1 to 3": 3, "4 to 6": 3, "7 to 9": 3, "10 to 12": 3}
    assert sizes("cdr", ["0", "0.5", "1"] * 4) == {"0": 4, "0.5": 4, "1": 4}


def test_many_numbered_sites_keep_the_largest():
    found = sizes("site", [str(site) for site in range(20) for _ in range(5 if site >= 8 else 2)])
    assert found == dict.fromkeys(map(str, range(8, 20)), 5) | {"(other)": 16}


@pytest.mark.parametrize(
    ("name", "values"),
    [("RID", range(20)), ("Image Data ID", range(20)), ("visit date", [f"d{i}" for i in range(20)]), ("x", ["a"] * 9)],
)
def test_identifiers_and_constants_make_no_groups(name, values):
    assert sizes(name, values) == {}
