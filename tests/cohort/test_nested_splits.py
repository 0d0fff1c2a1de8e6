import numpy as np
import pandas as pd
import pytest

from neurosweep.cohort.splitting.config import SplitConfig
from neurosweep.cohort.splitting.split import split


def cohort(people=100):
    random, ids = np.random.default_rng(0), np.arange(100).astype(str)
    rows = {"path": ids, "subject": ids, "digest": ids, "label": ["CN", "AD"] * 50, "shipped": ["train", "test"] * 50}
    facts = {"age": random.uniform(20, 90, 100).round(), "sex": random.choice(["F", "M"], 100)}
    return pd.DataFrame(rows | facts).astype(str)[:people]


@pytest.mark.parametrize("folds", [1, 4])
def test_everybody_is_tested_once_and_stays_in_their_part_as_the_cohort_grows(folds):
    config = SplitConfig(test_part="all", folds=folds)
    early = split(cohort(60), config)
    later = split(cohort(), config, early.ledger)
    table = later.table
    assert table["part"][:60].equals(early.table["part"])
    assert "set aside" in later.notes[-1]
    for part in range(5):
        assert (table[f"split_{part}"] == "test").equals(table["part"] == part)
        assert (table.loc[table["part"] == part, f"fold_{part}"] == -1).all()
        assert set(table[f"fold_{part}"]) == {-1, *range(folds)}
    assert "test" not in set(table["split"])
    assert set(table.groupby(["part", "label"]).size()) == {10}


@pytest.mark.parametrize("parts", [["all"], range(5)])
def test_parts_are_stratified_on_the_covariates(parts):
    people = cohort().assign(
        shipped="", woman=lambda rows: rows["sex"] == "F", years=lambda rows: rows["age"].astype(float)
    )

    def spread(known, seed):
        tables = [split(known, SplitConfig(test_part=part, seed=seed)).table for part in parts]
        tested = [table["split"] == "test" for table in tables]
        assert len(tables) == 1 or (sum(tested) == 1).all()
        return people.groupby(tables[0].get("part", np.argmax(tested, axis=0)))[["woman", "years"]].mean().std()

    blind, stratified = (
        sum(spread(k, seed) for seed in range(10)) for k in (people.drop(columns=["age", "sex"]), people)
    )
    assert (stratified < 0.6 * blind).all()
