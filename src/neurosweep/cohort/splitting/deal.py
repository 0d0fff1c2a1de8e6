"""Stratified dealing: each person gets a place, and people who have one keep it.

A place is TEST, TRAIN (never validated on), or the number of the fold that validates on that person.
"""

import numpy as np

from neurosweep.cohort.splitting.config import SplitConfig

TRAIN, TEST = -1, -2
NOT_TEST, FREE = -3, -4  # Still to be dealt: to any place but TEST, and to any place.


def deal(member: np.ndarray, places: np.ndarray, config: SplitConfig, ranks: np.ndarray | None = None) -> np.ndarray:
    """Complete `places`, taking people in the order given. `member[person, class]` says who has which labels.

    Someone whose label changes between visits is dealt with the rarest of their classes. With `ranks`, in which
    people who are alike in their covariates are neighbours, each place gets its share of every stretch of them.
    """
    places = places.copy()
    waiting = np.ones(len(member), bool)
    for column in np.argsort(member.sum(0), kind="stable"):
        in_class = member[:, column]
        stratum, waiting = in_class & waiting, waiting & ~in_class
        _deal_test(places, stratum, in_class, config, ranks)
        rest = np.flatnonzero(stratum & (places <= NOT_TEST))
        if config.folds == 1:
            wanted = _round(config.validation * stratum.sum()) - (places[stratum] == 0).sum()
            wanted = max(wanted, int(0 not in places[in_class]))
            spare = len(rest) - (TRAIN not in places[in_class])
            rest = _spread(rest, ranks, round(len(rest) / wanted)) if wanted else rest
            places[rest] = np.where(np.arange(len(rest)) < min(wanted, spare), 0, TRAIN)
        elif (places[in_class] != TEST).sum() > 1:  # A class's only person has to train in every fold.
            _deal_folds(places, _in_blocks(rest, ranks, config.folds), in_class, config.folds)
    return np.where(places <= NOT_TEST, TRAIN, places)


def _in_blocks(people: np.ndarray, ranks: np.ndarray | None, size: int) -> np.ndarray:
    """In blocks of neighbours, each in the random order of people's numbers."""
    if ranks is None:
        return people
    return people[np.argsort(np.argsort(np.argsort(ranks[people])) // size, kind="stable")]


def _spread(people: np.ndarray, ranks: np.ndarray | None, size: int) -> np.ndarray:
    """In an order in which any run of one in `size` of them takes one person from each block of neighbours."""
    turns = np.arange(len(people)) % max(size, 1) * (ranks is not None)
    return _in_blocks(people, ranks, max(size, 1))[np.argsort(turns, kind="stable")]


def _round(count: float) -> int:
    # The margin makes neighbouring test parts agree on their common edge, whatever the floating-point error.
    return int(count + 0.5 + 1e-9)


def _deal_test(
    places: np.ndarray, stratum: np.ndarray, in_class: np.ndarray, config: SplitConfig, ranks: np.ndarray | None
) -> None:
    free, part = _spread(np.flatnonzero(stratum & (places == FREE)), ranks, config.parts), int(config.test_part)
    start, stop = part * config.test, min((part + 1) * config.test, 1)
    wanted = _round(stop * stratum.sum()) - _round(start * stratum.sum()) - (places[stratum] == TEST).sum()
    wanted = max(wanted, int(TEST not in places[in_class]))
    spare = max((places[in_class] != TEST).sum() - (config.fewest_people - 1), 0)
    places[np.roll(free, -_round(start * len(free)))[: min(wanted, spare)]] = TEST


def _deal_folds(places: np.ndarray, people: np.ndarray, in_class: np.ndarray, folds: int) -> None:
    """Each person joins the fold with the fewest of their class, and among those the smallest."""
    sizes = np.array([np.bincount(among[among >= 0], minlength=folds) for among in (places, places[in_class])])
    for person in people:
        places[person] = fold = np.lexsort(sizes)[0]
        sizes[:, fold] += 1
