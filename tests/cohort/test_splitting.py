from collections import Counter

import pandas as pd
import pytest
from hypothesis import given, reject
from hypothesis import strategies as st
from pydantic import ValidationError

from neurosweep import frames
from neurosweep.cohort.splitting.config import SplitConfig
from neurosweep.cohort.splitting.split import split
from neurosweep.errors import UserError
from neurosweep.files import digest


def manifest_of(visits):
    """From (subject, label, image) triples."""
    rows = [(f"{n:04}.png", label, subject, digest(image), "") for n, (subject, label, image) in enumerate(visits)]
    return pd.DataFrame(rows, columns=["path", "label", "subject", "digest", "shipped"])


def visits_of(prefix="", **people):
    subjects = [(f"{prefix}{label}-{n}", label) for label, count in people.items() for n in range(count)]
    return [(subject, label, f"{subject}/{image}") for subject, label in subjects for image in range(2)]


def cohort(**people):
    return manifest_of(visits_of(**people))


def places(result):
    return {row.subject: (row.split, row.fold) for row in result.table.itertuples()}


def people_in(result, part="test"):
    return set(result.table["subject"][result.table["split"] == part])


def counts(result, column="split"):
    return Counter(result.table.drop_duplicates("subject")[["label", column]].itertuples(index=False, name=None))


@st.composite
def cohorts(draw, prefix=""):
    """With label changes, a rare class, and images that two subjects share."""
    visits = visits_of(prefix, CN=draw(st.integers(6, 20)), AD=draw(st.integers(6, 12)), MCI=draw(st.integers(0, 6)))
    subjects, images = (st.sampled_from([visit[column] for visit in visits]) for column in (0, 2))
    labels = st.sampled_from(["CN", "AD", "MCI", "FTD"])
    return visits + draw(st.lists(st.tuples(subjects, labels, images | st.uuids().map(str)), max_size=5))


configs = st.builds(SplitConfig, folds=st.integers(1, 3), seed=st.integers(0, 9), test_part=st.integers(0, 4))


def split_or_reject(visits, config, ledger=None):
    try:
        return split(manifest_of(visits), config, ledger)
    except UserError:
        reject()


@given(cohorts(), configs)
def test_no_subject_or_image_is_in_two_splits_and_measured_classes_are_in_all(visits, config):
    result = split_or_reject(visits, config)
    table = result.table.assign(image=[visit[2] for visit in visits]).query("split != 'unused'")
    for key in ("subject", "image"):
        assert (table.groupby(key)[["split", "fold"]].nunique() == 1).all(axis=None)
    measured = {visit[1] for visit in visits} - set(result.unmeasured_classes)
    assert set(table["label"][table["split"] == "test"]) == measured == set(table["label"][table["fold"] >= 0])
    for fold in range(config.folds):
        assert measured <= set(table["label"][(table["split"] == "train") & (table["fold"] != fold)])


@given(cohorts(), configs, st.randoms())
def test_the_order_of_rows_and_the_names_of_subjects_change_nothing(visits, config, random):
    result = split_or_reject(visits, config)
    shuffled = manifest_of(visits).iloc[random.sample(range(len(visits)), len(visits))]
    other = split(shuffled.assign(subject=shuffled["subject"].map(digest)), config, None)
    assert other.table["path"].tolist() == shuffled["path"].tolist()
    assert other.table.sort_index()[["split", "fold"]].equals(result.table[["split", "fold"]])
    assert other.ledger.equals(result.ledger)


@given(cohorts(), configs)
def test_a_second_run_changes_nothing(visits, config):
    first = split_or_reject(visits, config)
    second = split(manifest_of(visits), config, first.ledger)
    assert second.table.equals(first.table)
    assert second.ledger.equals(first.ledger)


@given(cohorts(), cohorts("new"), configs, st.integers(1, 3))
def test_growth_and_other_folds_move_nobody_into_or_out_of_the_test(visits, more, config, folds):
    before = split_or_reject(visits, config)
    after = split_or_reject(visits + more, config.model_copy(update={"folds": folds}), before.ledger)
    was, now = before.table, after.table[: len(visits)]
    used = (was["split"] != "unused") & (now["split"] != "unused")
    assert (was["split"] == "test")[used].equals((now["split"] == "test")[used])
    if folds == config.folds:
        validated = used & (was["fold"] >= 0)
        assert was["fold"][validated].equals(now["fold"][validated])


def test_shares_hold_in_each_class():
    found = counts(split(cohort(CN=100, AD=30), SplitConfig()))
    assert [found["CN", part] for part in ("train", "validation", "test")] == [60, 20, 20]
    assert [found["AD", part] for part in ("train", "validation", "test")] == [18, 6, 6]


def test_folds_are_even_in_each_class_and_in_all():
    result = split(cohort(CN=40, MCI=16, AD=9), SplitConfig(folds=5))
    assert set(result.table["split"]) == {"train", "test"}
    sizes = pd.Series(counts(result, "fold")).unstack()
    assert sizes.pop(-1).to_dict() == {"CN": 8, "MCI": 3, "AD": 2}
    assert (sizes.max(axis=1) - sizes.min(axis=1)).max() == 1
    assert sorted(sizes.sum()) == [10, 10, 10, 11, 11]


@pytest.mark.parametrize(("share", "parts"), [(0.2, 5), (0.1, 10), (0.5, 2)])
def test_the_test_parts_cover_everybody_once(share, parts):
    manifest = manifest_of([*visits_of(CN=35, AD=15), ("CN-3", "AD", "later"), ("CN-4", "AD", "later still")])
    tests = [people_in(split(manifest, SplitConfig(test=share, test_part=part, folds=3))) for part in range(parts)]
    assert sorted(subject for test in tests for subject in test) == sorted(set(manifest["subject"]))


@pytest.mark.parametrize("shares", [{}, {"test": 0.01, "validation": 0.01}, {"test": 0.6, "validation": 0.39}])
def test_three_people_a_class_fill_every_part(shares):
    assert list(counts(split(cohort(CN=3, AD=3), SplitConfig(**shares))).values()) == [1] * 6


@pytest.mark.parametrize(("folds", "people", "needed"), [(1, 2, 3), (5, 5, 6)])
def test_a_rare_class_is_trained_on_and_reported_apart(folds, people, needed):
    result = split(cohort(CN=20, MCI=10, AD=people), SplitConfig(folds=folds))
    assert list(result.unmeasured_classes) == ["AD"]
    assert f"AD has {people} people, and measuring it takes {needed}" in result.unmeasured_classes["AD"]
    assert {place for subject, place in places(result).items() if subject.startswith("AD")} == {("train", -1)}


@pytest.mark.parametrize(
    ("people", "settings", "message"),
    [
        ({"CN": 9}, {}, "two classes; found 'CN'"),
        ({"CN": 9, "AD": 2}, {}, "Fewer than two classes can be measured. AD has 2 people"),
        ({"CN": 4, "AD": 4}, {"folds": 5}, "lower split.folds"),
        ({"CN": 1, "AD": 1}, {"protocol": "paper"}, "largest class has 2 images"),
    ],
)
def test_a_cohort_too_small_to_measure_is_refused(people, settings, message):
    with pytest.raises(UserError, match=message):
        split(cohort(**people), SplitConfig(**settings))


def test_folds_that_the_test_people_leave_empty_are_refused():
    ledger = split(cohort(CN=6, AD=6), SplitConfig(test=0.6)).ledger
    with pytest.raises(UserError, match="validate on fewer than two classes"):
        split(cohort(CN=6, AD=6), SplitConfig(test=0.6, folds=5), ledger)


@pytest.mark.parametrize("settings", [{"test": 0.5, "validation": 0.5}, {"test_part": 5}, {"folds": 0}])
def test_impossible_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        SplitConfig(**settings)


def test_a_cohort_that_grows_one_by_one_keeps_its_people_and_its_shares():
    result = split(cohort(CN=5, AD=5), SplitConfig())
    for people in range(6, 21):
        earlier, result = places(result), split(cohort(CN=people, AD=5), SplitConfig(), result.ledger)
        assert earlier.items() <= places(result).items()
    assert [counts(result)["CN", part] for part in ("train", "validation", "test")] == [12, 4, 4]


@pytest.mark.parametrize("folds", [1, 3])
def test_people_keep_their_split_when_classes_merge_or_leave_and_return(folds):
    config, manifest = SplitConfig(folds=folds), cohort(CN=20, MCI=11, AD=7)
    first = split(manifest, config)
    assert places(split(manifest.replace({"label": {"MCI": "AD"}}), config, first.ledger)) == places(first)
    without = split(manifest[manifest["label"] != "MCI"], config, first.ledger)
    assert without.ledger.equals(first.ledger)


@pytest.mark.parametrize("change", [{"seed": 1}, {"test": 0.3}, {"test_part": 1}])
def test_a_deliberate_change_deals_afresh_and_going_back_restores(change):
    grown = cohort(CN=30, AD=20)
    first = split(grown, SplitConfig(), split(cohort(CN=10, AD=10), SplitConfig()).ledger)
    changed = split(grown, SplitConfig(**change), first.ledger)
    assert places(changed) == places(split(grown, SplitConfig(**change))) != places(first)
    assert "earlier models may have trained" in changed.notes[0]
    assert places(split(grown, SplitConfig(), changed.ledger)) == places(first)


def test_a_test_person_who_turns_out_to_be_a_training_person_leaves_the_test_for_good():
    visits = visits_of(CN=20, AD=20)
    first = split(manifest_of(visits), SplitConfig())
    tested, trained = min(people_in(first)), min(people_in(first, "train"))
    linked = split(manifest_of([*visits, (tested, "AD", f"{trained}/0")]), SplitConfig(), first.ledger)
    assert places(linked) == places(first) | {tested: ("train", -1)}
    assert "40 subjects are split as 39 people" in linked.notes[0]
    assert "1 person left the test part" in linked.notes[1]
    assert tested not in people_in(split(manifest_of(visits), SplitConfig(folds=2), linked.ledger))


def test_a_test_person_with_a_new_rare_label_is_not_trained_on():
    visits = visits_of(CN=10, AD=10)
    first = split(manifest_of(visits), SplitConfig())
    tested = min(people_in(first))
    result = split(manifest_of([*visits, (tested, "FTD", "later")]), SplitConfig(), first.ledger)
    assert result.table["split"][result.table["subject"] == tested].tolist() == ["test", "test", "unused"]
    assert "neither trained on nor measured" in result.unmeasured_classes["FTD"]


def test_the_ledger_names_nobody_and_survives_its_file(tmp_path):
    first = split(cohort(CN=10, AD=10), SplitConfig(folds=3))
    frames.write_csv(first.ledger, tmp_path / "ledger.csv")
    assert not any(word in (tmp_path / "ledger.csv").read_text() for word in ("CN", "AD", ".png"))
    ledger = frames.read_csv(tmp_path / "ledger.csv")
    assert places(first).items() <= places(split(cohort(CN=30, AD=15), SplitConfig(folds=3), ledger)).items()
    with pytest.raises(UserError, match="ledger is damaged"):
        split(cohort(CN=10, AD=10), SplitConfig(), ledger.assign(place="<<<<<<<"))


def shipped(test=("CN-0", "CN-1", "AD-0"), validation=()):
    manifest = cohort(CN=10, AD=10)
    parts = dict.fromkeys(test, "test") | dict.fromkeys(validation, "validation")
    return manifest.assign(shipped=[parts.get(subject, "train") for subject in manifest["subject"]])


def test_a_sound_shipped_split_is_kept():
    result = split(shipped(), SplitConfig())
    assert people_in(result) == {"CN-0", "CN-1", "AD-0"}
    assert len(people_in(result, "validation")) == 4
    manifest = shipped(validation=["CN-5", "AD-5"])
    assert split(manifest, SplitConfig()).table["split"].tolist() == manifest["shipped"].tolist()
    assert people_in(split(manifest, SplitConfig(folds=3))) == {"CN-0", "CN-1", "AD-0"}


@pytest.mark.parametrize(
    ("manifest", "why"),
    [
        (shipped().assign(shipped=["train", "test"] * 20), "20 of 20 people are in more than one"),
        (shipped().replace(digest("CN-0/0"), digest("CN-9/0")), "1 of 19 people are in more than one"),
        (shipped(test=["CN-0"]), "cannot measure AD"),
        (shipped(test=[]), "lacks a train or a test part"),
    ],
)
def test_a_shipped_split_that_leaks_or_cannot_measure_is_replaced(manifest, why):
    result = split(manifest, SplitConfig())
    assert why in result.notes[-1]
    assert places(result) == places(split(manifest.assign(shipped=""), SplitConfig()))


def test_the_ledger_outranks_a_shipped_split():
    first = split(cohort(CN=10, AD=10), SplitConfig())
    result = split(shipped(test=people_in(first, "validation")), SplitConfig(), first.ledger)
    assert places(result) == places(first)
    assert "earlier runs" in result.notes[-1]


def test_the_paper_protocol_claims_no_split_and_leaves_the_ledger_alone():
    manifest = cohort(CN=10, MCI=10, AD=1)
    ledger = split(manifest, SplitConfig()).ledger
    result = split(manifest, SplitConfig(protocol="paper"), ledger)
    assert set(places(result).values()) == {("by_image", -1)}
    assert not result.unmeasured_classes
    assert result.ledger.equals(ledger)
