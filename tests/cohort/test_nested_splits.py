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


@pytest.mark.parametrize("seed", range(5))
def test_parts_are_stratified_on_the_covariates(seed):
    people = cohort().assign(shipped="")
    nested = split(people, SplitConfig(test_part="all", seed=seed)).table["part"]
    single = [split(people, SplitConfig(test_part=part, seed=seed)).table["split"] == "test" for part in range(5)]
    assert (sum(single) == 1).all()
    # Random parts of 20 would have standard deviations of 2 women and 4 years.
    for parts in single, [nested == part for part in range(5)]:
        assert np.std([(people["sex"][tested] == "F").sum() for tested in parts]) < 1.2
        assert np.std([people["age"][tested].astype(float).mean() for tested in parts]) < 2.5
