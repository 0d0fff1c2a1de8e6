import numpy as np
import pandas as pd
import pytest

from neurosweep.cohort.balancing.config import BalanceConfig
from neurosweep.cohort.balancing.plans import make_plans
from neurosweep.cohort.expectations.config import ValidateConfig
from neurosweep.cohort.expectations.suite import check
from neurosweep.cohort.splitting.config import SplitConfig
from neurosweep.cohort.splitting.split import split


def study(people, method="augment", each=2, **settings):
    labels = np.repeat(list(people), [count * each for count in people.values()])
    names = np.arange(len(labels))
    manifest = pd.DataFrame({"path": names, "label": labels, "subject": names // each, "digest": names, "shipped": ""})
    result = split(manifest.astype(str), config := SplitConfig(**settings))
    slices, balancers = result.table.assign(digest=names.astype(str)), [BalanceConfig(method=method)]
    plans, _ = make_plans(np.zeros((len(labels), 2, 2), np.uint8), slices, balancers, config)
    leaky = config.protocol == "paper"
    return {
        "slices": slices,
        "plans": plans,
        "balance_configs": balancers,
        "unmeasured": result.unmeasured_classes,
        "leaky": leaky,
    }


def failures(given, **settings):
    results = check(**given, config=ValidateConfig(**settings))
    return {each["name"]: f"{each['severity']}: {each['message']}" for each in results if not each["passed"]}


def first_row(given, role, fold=0):
    return given["plans"].query("role == @role and fold == @fold and label == 0").iloc[0]


@pytest.fixture
def sound():
    return study({"CN": 40, "AD": 10}, folds=2)


@pytest.mark.parametrize("method", ["augment", "class_weights", "none"])
def test_a_sound_study_passes(method):
    assert failures(study({"CN": 40, "AD": 10}, method, folds=2), labels=["AD", "CN"]) == {}


def test_a_cohort_shaped_like_the_kaggle_set_passes_with_warnings():
    found = failures(study({"non": 100, "very mild": 70, "mild": 28, "moderate": 2}, each=32))
    assert set(found) == {"every class measured", "class balance before resampling"}
    assert found["every class measured"].startswith("warning: moderate (subjects: 2, images: 64)")
    assert found["class balance before resampling"].startswith("warning: non outnumbers moderate by 3,200 to 64 images")
    assert "100 to 2 people" in found["class balance before resampling"]


def test_unknown_labels_fail(sound):
    assert failures(sound, labels=["CN"])["known labels"].startswith("critical: 'AD' (20 images)")
    given = study({"CN": 9, "{AD}": 9, "N/A": 4})
    assert failures(given)["known labels"].startswith("critical: 'N/A' (8 images) is not a known label.")
    assert failures(given, labels=["CN", "{AD}", "N/A"]) == {}


def test_too_few_subjects_fail(sound):
    assert failures(sound, min_subjects=10) == {}
    assert failures(sound, min_subjects=11)["enough subjects per class"].startswith("critical: AD has 10 of the 11")


def test_extreme_imbalance_fails_unless_the_class_is_apart():
    found = failures(study({"CN": 700, "AD": 3}))["no extreme imbalance before resampling"]
    assert found.startswith("critical: CN outnumbers AD by 1,400 to 6 images (233 to 1)")
    assert "no extreme imbalance before resampling" not in failures(study({"CN": 700, "MCI": 200, "AD": 1}))


@pytest.mark.parametrize(
    ("left", "name", "message"),
    [
        (8, "class balance after resampling", "warning: augment, fold 1: 32 images of CN to 8 of AD (4 to 1)"),
        (1, "no extreme imbalance after resampling", "critical: augment, fold 1: 32 images of CN to 1 of AD"),
        (0, "no class erased", "critical: augment leaves none of the 8 training images of AD in fold 1"),
    ],
)
def test_balancing_that_guts_a_class_fails(sound, left, name, message):
    rows = sound["plans"].query("role == 'train' and fold == 1 and label == 0").index
    assert failures(sound | {"plans": sound["plans"].drop(rows[left:])})[name].startswith(message)


@pytest.mark.parametrize("role", ["validation", "test"])
@pytest.mark.parametrize(("column", "noun", "total"), [("subject", "subject", 10), ("digest", "image", 19)])
def test_a_subject_or_an_image_in_two_splits_fails(sound, role, column, noun, total):
    slices = sound["slices"]
    slices.loc[first_row(sound, role)["first"], column] = slices[column][first_row(sound, "train")["first"]]
    found = failures(sound)
    assert list(found) == [f"no {noun} in two splits"]
    assert found[f"no {noun} in two splits"].startswith(f"critical: AD has 1 of {total} {noun}s in more than one split")


def test_a_blend_with_a_held_out_image_fails(sound):
    sound["plans"].loc[first_row(sound, "train", fold=1).name, "second"] = first_row(sound, "test")["first"]
    assert set(failures(sound)) == {"no subject in two splits", "no image in two splits"}


def test_the_slices_of_one_volume_are_not_duplicates(sound):
    assert failures(sound | {"slices": sound["slices"].assign(digest=sound["slices"]["subject"])}) == {}


def test_under_the_paper_protocol_leaks_are_warnings():
    found = failures(study({"CN": 10, "AD": 2}, each=20, protocol="paper"))
    assert set(found) == {"enough subjects per class", "no subject in two splits", "no image in two splits"}
    assert all(message.startswith("warning") for message in found.values())


def test_under_the_paper_protocol_a_lone_image_trains_in_every_fold():
    found = failures(study({"CN": 4, "MCI": 4, "AD": 1}, "none", each=1, protocol="paper", folds=3))
    assert set(found) == {"enough subjects per class"}


def test_a_class_without_training_images_stops_the_run(sound):
    sound["slices"].loc[(sound["slices"]["label"] == "AD") & (sound["slices"]["split"] == "train"), "split"] = "unused"
    assert failures(sound)["every class trained on"].startswith("critical: AD has no training images")
