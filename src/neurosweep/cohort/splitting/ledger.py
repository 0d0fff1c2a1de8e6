"""The ledger from content digest to place, which keeps people where they were. It holds no subject id or path.

A row belongs to one `deal` (the settings that choose the test people) and one `layout` (how the others are divided).
Rows of other settings and of absent images are kept, so that trying something and going back loses nothing.
"""

import numpy as np
import pandas as pd

from neurosweep.cohort.splitting.config import SplitConfig
from neurosweep.cohort.splitting.deal import FREE, NOT_TEST, TEST, TRAIN
from neurosweep.errors import UserError
from neurosweep.files import digest

COLUMNS = ["deal", "layout", "digest", "place"]
REMEDY = "Restore it from version control, or delete it to deal everybody afresh."
_WORDS = {TEST: "test", TRAIN: "train"}


def _keys(config: SplitConfig) -> tuple[str, str]:
    deal = digest([config.seed, config.test, config.test_part, config.keep_shipped])[:8]
    if config.test_part == "all":  # The places are the outer parts.
        return deal, "parts"
    return deal, f"{config.folds} folds" if config.folds > 1 else f"validation {config.validation}"


def checked(ledger: pd.DataFrame | None) -> pd.DataFrame:
    """The ledger, or an empty one. Raises if it is damaged."""
    if ledger is None or ledger.empty:
        return pd.DataFrame(columns=COLUMNS, dtype=str)
    if list(ledger) != COLUMNS or not ledger["place"].str.fullmatch(r"test|train|\d+").all():
        raise UserError(f"The split ledger is damaged: data/ledger.csv has rows of another form. {REMEDY}")
    return ledger


def recall(ledger: pd.DataFrame, person_of: pd.Series, config: SplitConfig) -> tuple[np.ndarray, int]:
    """Each person's earlier place, and how many people leave the test part. `person_of` is indexed by digest.

    When new data shows that two people in different parts are one, the part nearer to training wins: a model has
    already learned from that person, so they cannot test the next one.
    """
    deal, layout = _keys(config)
    rows = ledger[(ledger["deal"] == deal) & ledger["digest"].isin(person_of.index)]
    person, tested = rows["digest"].map(person_of).to_numpy(int), (rows["place"] == "test").to_numpy()
    places = np.full(person_of.max() + 1, FREE)
    places[person[tested]] = TEST
    places[person[~tested]] = NOT_TEST
    # With folds, "train" only says that the person's class was too small then.
    settled = ~tested & (rows["layout"] == layout) & ((rows["place"] != "train") | layout.startswith("validation"))
    earlier = rows["place"][settled].replace("train", str(TRAIN)).astype(int).groupby(person[settled]).min()
    places[earlier.index] = earlier
    return places, len(np.intersect1d(person[tested], person[~tested]))


def is_new_deal(ledger: pd.DataFrame, config: SplitConfig) -> bool:
    """Whether these settings choose other test people than any earlier ones did."""
    return len(ledger) > 0 and _keys(config)[0] not in set(ledger["deal"])


def record(ledger: pd.DataFrame, person_of: pd.Series, places: np.ndarray, config: SplitConfig) -> pd.DataFrame:
    """The ledger with today's places in it."""
    deal, layout = _keys(config)
    words = [_WORDS.get(place, str(place)) for place in places[person_of].tolist()]
    now = pd.DataFrame({"deal": deal, "layout": layout, "digest": person_of.index, "place": words})
    replaced = (ledger["layout"] == layout) | (ledger["place"] == "test")
    replaced &= (ledger["deal"] == deal) & ledger["digest"].isin(person_of.index)
    return pd.concat([ledger[~replaced], now]).astype(str).sort_values(COLUMNS, ignore_index=True)
