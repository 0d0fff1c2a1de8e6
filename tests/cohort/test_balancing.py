import json
import sys

import numpy as np
import pandas as pd
import pytest
from imblearn import FunctionSampler
from imblearn.combine import SMOTEENN, SMOTETomek
from imblearn.over_sampling import ADASYN, SMOTE, BorderlineSMOTE, RandomOverSampler
from imblearn.under_sampling import EditedNearestNeighbours, TomekLinks
from PIL import Image
from sklearn.neighbors import NearestNeighbors

from neurosweep.cohort.balancing import space
from neurosweep.cohort.balancing.blend import blend
from neurosweep.cohort.balancing.config import BALANCERS, BalanceConfig
from neurosweep.cohort.balancing.plans import make_plans
from neurosweep.cohort.splitting.config import SplitConfig
from neurosweep.cohort.splitting.split import split
from neurosweep.errors import UserError

PEERS = {
    "smoteenn": lambda c: SMOTEENN(
        smote=PEERS["smote"](c), enn=EditedNearestNeighbours(sampling_strategy="all", n_neighbors=c.enn_k)
    ),
    "smotetomek": lambda c: SMOTETomek(smote=PEERS["smote"](c)),
    "smote": lambda c: SMOTE(k_neighbors=c.smote_k, random_state=c.seed),
    "augment": lambda c: RandomOverSampler(random_state=c.seed),
    "class_weights": lambda c: FunctionSampler(),
    "none": lambda c: FunctionSampler(),
}
ONE_SPLIT = SplitConfig()


def cohort(config=ONE_SPLIT, each=6, spread=0.7, **people):
    """Images on a few smooth axes, where a person's slices are near each other and the classes overlap."""
    people = people or {"CN": 40, "MCI": 20, "AD": 8}
    rng = np.random.default_rng(0)
    labels = np.repeat(list(people), [count * each for count in people.values()])
    subjects = np.arange(len(labels)) // each
    points = rng.normal(size=(subjects.max() + 1, 5))[subjects] + spread * rng.normal(size=(len(labels), 5))
    images = (128 + 20 * points @ rng.normal(size=(5, 36 * 40))).clip(0, 255).astype(np.uint8).reshape(-1, 36, 40)
    images[:, :, :3] = 0
    names = np.arange(len(labels)).astype(str)
    slices = pd.DataFrame({"path": names, "label": labels, "subject": subjects.astype(str), "digest": names})
    return images, split(slices.assign(shipped=""), config).table


def plan_of(images, slices, config=ONE_SPLIT, **settings):
    plans, summaries = make_plans(images, slices, [BalanceConfig(**settings)], config)
    return plans[plans["role"] == "train"], summaries[0]


def assert_rebuilds(plan, sampler, images, slices, rows):
    labels = np.unique(slices["label"], return_inverse=True)[1]
    pixels, labels = sampler.fit_resample(images[rows].reshape(rows.sum(), -1).astype(float), labels[rows])
    np.testing.assert_array_equal(plan["label"], labels)
    np.testing.assert_allclose(blend(images, plan).reshape(pixels.shape), pixels, atol=1e-4)


@pytest.fixture
def own(monkeypatch):
    """Names a function as users name their own balancer."""

    def name(function):
        monkeypatch.setattr(sys, "own_balancer", function, raising=False)
        return "sys:own_balancer"

    return name


@pytest.mark.parametrize("settings", [{}, {"smote_k": 2, "enn_k": 7, "seed": 3}])
@pytest.mark.parametrize("method", BALANCERS.entries)
def test_a_plan_rebuilds_what_imbalanced_learn_returns_on_the_pixels(method, settings):
    images, slices = cohort(folds := SplitConfig(folds=2))
    plans, _ = plan_of(images, slices, folds, method=method, **settings)
    for fold in range(2):
        rows = ((slices["split"] == "train") & (slices["fold"] != fold)).to_numpy()
        sampler = PEERS[method](BalanceConfig(**settings))
        assert_rebuilds(plans[plans["fold"] == fold], sampler, images, slices, rows)


def test_the_test_cohort_gives_the_cleaners_something_to_remove():
    sizes = [len(plan_of(*cohort(), method=method)[0]) for method in ("smoteenn", "smotetomek", "smote")]
    assert sizes[0] < sizes[1] < sizes[2]


@pytest.mark.parametrize("method", ["smoteenn", "smotetomek"])
def test_a_plan_rebuilds_it_on_real_slices(real_data, method):
    table = pd.read_csv(real_data / "kaggle-alz-subjects.csv")[::23].reset_index(drop=True)
    table = table[table["label"] != "ModerateDemented"].assign(split="train", fold=-1)
    images = np.stack([Image.open(real_data / "kaggle-alz" / path).convert("L").reduce(2) for path in table["path"]])
    plan, _ = plan_of(images, table, method=method)
    assert_rebuilds(plan, PEERS[method](BalanceConfig()), images, table, np.ones(len(table), bool))


def test_the_gram_matrix_is_exact_where_float32_alone_would_round():
    images = np.random.default_rng(0).choice(np.uint8([0, 1, 255]), (20, 100, 100))
    centred = images.reshape(20, -1)[2:].astype(np.int64) - 128
    np.testing.assert_array_equal(space.Space(images, np.arange(2, 20)).gram, centred @ centred.T)


def test_the_gram_matrix_is_computed_once_and_only_when_needed(monkeypatch):
    calls, ssyrk = [], space.ssyrk
    monkeypatch.setattr(space, "ssyrk", lambda *given, **named: calls.append(1) or ssyrk(*given, **named))
    images, slices = cohort(folds := SplitConfig(folds=3))
    make_plans(images, slices, [BalanceConfig(method=name) for name in ("none", "class_weights", "augment")], folds)
    assert not calls
    make_plans(images, slices, [BalanceConfig(method=name) for name in BALANCERS.entries], folds)
    assert len(calls) == 2  # The 1,332 pixels that vary are two chunks.


@pytest.mark.parametrize("method", BALANCERS.entries)
def test_held_out_images_are_untouched_and_have_no_influence(method):
    images, slices = cohort(folds := SplitConfig(folds=2))
    plans, summaries = make_plans(images, slices, [BalanceConfig(method=method)] * 2, folds)
    assert [summary["fold"] for summary in json.loads(json.dumps(summaries))] == [0, 1]
    plan, held = plans[plans["fold"] == 1], {"validation": slices["fold"] == 1, "test": slices["split"] == "test"}
    for role, rows in held.items():
        np.testing.assert_array_equal(blend(images, plan[plan["role"] == role]), images[rows])
        images[rows] = 255 - images[rows]
    assert make_plans(images, slices, [BalanceConfig(method=method)], folds)[0].query("fold == 1").values.tolist() == (
        plan.values.tolist()
    )


def test_class_weights_give_every_class_a_third_of_the_loss():
    plan, _ = plan_of(*cohort(), method="class_weights")
    np.testing.assert_allclose(plan.groupby("label")["cost"].sum(), len(plan) / 3)


def test_the_summary_counts_images_people_and_same_person_neighbours():
    images, slices = cohort()
    _, summary = plan_of(images, slices, method="smote")
    assert summary["before"] == {"AD": 24, "CN": 144, "MCI": 72}
    assert summary["after"] == {"AD": 144, "CN": 144, "MCI": 144}
    assert summary["people_before"] == summary["people_after"] == {"AD": 4, "CN": 24, "MCI": 12}
    same = []
    for _, rare in slices.query("split == 'train' and label != 'CN'").groupby("label"):
        nearest = NearestNeighbors().fit(images[rare.index].reshape(len(rare), -1)).kneighbors()[1]
        same.append(rare["subject"].to_numpy()[nearest] == rare[["subject"]].to_numpy())
    assert summary["same_subject_neighbours"] == pytest.approx(np.concatenate(same).mean())
    assert not summary["projected"]


def test_other_subjects_blends_an_image_with_its_nearest_in_another_person():
    images, slices = cohort(spread=0.2)
    plan, summary = plan_of(images, slices, method="smote", smote_k=1, other_subjects=True)
    train = slices[slices["split"] == "train"]

    def nearest(row):
        others = train.index[(train["label"] == train["label"][row]) & (train["subject"] != train["subject"][row])]
        return others[np.square(images[others] - images[row].astype(float)).sum((1, 2)).argmin()]

    pairs = set(plan.loc[plan["weight"] > 0, ["first", "second"]].itertuples(index=False))
    assert pairs and all(nearest(a) == b or nearest(b) == a for a, b in pairs)
    assert summary["same_subject_neighbours"] == 0
    assert plan_of(images, slices, method="smote")[1]["same_subject_neighbours"] > 0.9


@pytest.mark.parametrize("other_subjects", [False, True])
@pytest.mark.parametrize("method", ["smote", "smoteenn", "smotetomek"])
@pytest.mark.parametrize(("people", "each"), [(1, 1), (1, 3), (2, 1), (2, 3)])
def test_a_class_with_fewer_images_or_people_than_neighbours_survives(people, each, method, other_subjects, caplog):
    images, slices = cohort(each=each, CN=20, MCI=20, AD=people)
    plan, summary = plan_of(images, slices, method=method, other_subjects=other_subjects)
    assert summary["people_after"]["AD"] == people
    assert set(slices["label"][plan.loc[plan["label"] == 0, ["first", "second"]].stack()]) == {"AD"}
    assert ("AD has one person" in caplog.text) == (other_subjects and people == 1)


def test_past_the_limit_neighbours_come_from_a_projection_that_is_recorded(monkeypatch):
    images, slices = cohort()
    exact, _ = plan_of(images, slices, method="smote", smote_k=1)
    monkeypatch.setattr(space, "EXACT_LIMIT", 100)
    monkeypatch.delattr(space.Space, "gram")
    plan, summary = plan_of(images, slices, method="smote", smote_k=1)
    assert summary["projected"]
    assert ((plan["first"] == exact["first"]) & (plan["second"] == exact["second"]))[exact["weight"] > 0].mean() > 0.8
    assert plan.equals(plan_of(images, slices, method="smote", smote_k=1)[0])
    assert not plan_of(images, slices, method="none")[1]["projected"]


@pytest.mark.parametrize("folds", [1, 4])
def test_the_paper_protocol_resamples_everything_and_then_deals_images(folds):
    images, slices = cohort(paper := SplitConfig(protocol="paper", folds=folds))
    plans, summaries = make_plans(images, slices, [BalanceConfig(method="smote")], paper)
    assert len(summaries) == folds
    for _, plan in plans.groupby("fold"):
        assert_rebuilds(plan, SMOTE(random_state=0), images, slices, np.ones(len(slices), bool))
        assert pd.crosstab(plan["label"], plan["role"]).values.tolist() == [[48, 144, 48]] * 3
        assert (plan["weight"][plan["role"] == "test"] > 0).any()
    roles = plans["role"].to_numpy().reshape(folds, -1)
    assert set((roles == "test").sum(0)) == {0, folds}
    assert (roles == "validation").sum(0).max() == 1


@pytest.mark.parametrize(
    "sampler",
    [
        lambda k: BorderlineSMOTE(k_neighbors=k(5), m_neighbors=k(10), random_state=0),
        lambda k: ADASYN(n_neighbors=k(5), random_state=0),
    ],
)
def test_a_users_own_sampler_works_through_the_same_neighbours(own, sampler):
    images, slices = cohort()
    plan, _ = plan_of(images, slices, method=own(lambda part, config: part.resample(sampler(part.neighbours))))
    assert_rebuilds(plan, sampler(int), images, slices, (slices["split"] == "train").to_numpy())


@pytest.mark.parametrize(
    ("balancer", "message"),
    [
        (lambda part, _: None, "must return a DataFrame"),
        (lambda part, _: part.unchanged()[:0], "leaves none of the 240 images"),
        (lambda part, _: part.unchanged().assign(second=np.arange(len(part.rows))), "among part.rows"),
        (lambda part, _: part.unchanged().assign(label=7), "among part.labels"),
        (lambda part, _: part.unchanged().assign(weight=2), "from 0 to 1"),
        (lambda part, _: part.unchanged().assign(cost=np.nan), "positive and finite"),
        (lambda part, _: part.resample(SMOTEENN()), "without the pixels"),
        (lambda part, _: part.resample(TomekLinks()), "without the pixels"),
    ],
)
def test_a_users_faulty_balancer_is_refused(own, balancer, message):
    with pytest.raises(UserError, match=message):
        plan_of(*cohort(), method=own(balancer))


@pytest.mark.parametrize("method", BALANCERS.entries)
def test_a_field_is_inert_exactly_when_it_changes_neither_plan_nor_name(method):
    changes = {"smote_k": 2, "enn_k": 5, "other_subjects": True, "seed": 1}
    assert set(changes) == set(BalanceConfig.model_fields) - {"method"}
    images, slices = cohort()
    base = plan_of(images, slices, method=method)[0].drop(columns="plan")
    for key, value in changes.items():
        config = BalanceConfig(method=method, **{key: value})
        same = plan_of(images, slices, **dict(config))[0].drop(columns="plan").equals(base)
        assert same == (key in config.inert()) == (config.name == method)
