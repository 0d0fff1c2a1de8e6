"""Splits by subject: stratified, independent of the rows' order, and stable as a cohort grows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from neurosweep.cohort.confounds import available, parsed
from neurosweep.cohort.splitting.config import SplitConfig
from neurosweep.cohort.splitting.deal import FREE, NOT_TEST, TEST, TRAIN, deal
from neurosweep.cohort.splitting.ledger import checked, is_new_deal, recall, record
from neurosweep.cohort.splitting.nested import deal_nested
from neurosweep.errors import UserError
from neurosweep.files import digest


@dataclass(frozen=True)
class Split:
    """`table` has path, label, subject, split and fold; a row is validation in fold f exactly when fold == f.

    Its split is train, validation or test; `unused` for a held-out person's images of a class that is not measured;
    and `by_image` under the paper protocol, where only a plan says which role an image has.
    Under nested cross-validation those are the final model's, `part` is the outer part that tests a row, and
    `split_N` and `fold_N` are its split and fold in part N.
    `unmeasured_classes` says for each class that is not measured why not.
    """

    table: pd.DataFrame
    ledger: pd.DataFrame
    unmeasured_classes: dict[str, str]
    notes: list[str]


def split(manifest: pd.DataFrame, config: SplitConfig, ledger: pd.DataFrame | None = None) -> Split:
    """Give each person a part, keeping the places that the ledger remembers."""
    table, ledger = manifest[["path", "label", "subject"]].copy(), checked(ledger)
    if table["label"].nunique() < 2:
        found = ", ".join(map(repr, table["label"].unique())) or "none"
        raise UserError(f"Training needs two classes; found {found}. Check the labels, data.merge and data.drop.")
    if config.protocol == "paper":
        if (most := table["label"].value_counts().max()) < config.fewest_people:
            raise UserError(f"The largest class has {most} images; the split takes {config.fewest_people}. Add more.")
        note = "The paper protocol splits by image after resampling, so its scores do not describe new patients."
        return Split(table.assign(split="by_image", fold=TRAIN), ledger, {}, [note])

    person = _people(manifest, config.seed)
    person_of = pd.Series(person, manifest["digest"]).groupby(level=0).first()
    member = pd.get_dummies(table["label"]).groupby(person).any()
    earlier, moved = recall(ledger, person_of, config)
    ranks = _ranks(manifest, person)
    outer: list[np.ndarray] = []
    if config.test_part == "all":
        recorded, (*outer, places), unmeasured = deal_nested(member, earlier, config, ranks)
    else:
        places, unmeasured = _place(member, earlier, config, ranks)

    notes = []
    if (subjects := table["subject"].nunique()) > len(member):
        notes.append(f"Identical images link some subjects: {subjects} subjects are split as {len(member)} people.")
    if is_new_deal(ledger, config):
        notes.append("The split's settings changed, so earlier models may have trained on today's test people.")
    if moved:
        notes.append(f"{_count(moved)} left the test part: new data links them to someone who was not held out.")
    if outer and (manifest["shipped"] != "").any():
        notes.append("The shipped split is set aside, since split.test_part: all tests everybody.")
    elif config.keep_shipped and (manifest["shipped"] != "").any():
        places, unmeasured, note = _try_shipped(
            manifest["shipped"], person, member, earlier, (places, unmeasured), config
        )
        notes.append(note)
    if member.shape[1] - len(unmeasured) < 2:
        remedy = "Add people, merge classes (data.merge)" + (" or lower split.folds." if config.folds > 2 else ".")
        raise UserError(" ".join(["Fewer than two classes can be measured.", *unmeasured.values(), *notes, remedy]))
    measured = member.drop(columns=list(unmeasured))
    if thin := [f for each in (places, *outer) for f in range(config.folds) if measured[each == f].any().sum() < 2]:
        raise UserError(f"Fold {thin[0]} would validate on fewer than two classes. Lower split.folds, or add people.")

    for suffix, each in {"": places, **{f"_{part}": each for part, each in enumerate(outer)}}.items():
        place = each[person]
        unused = table["label"].isin(list(unmeasured)).to_numpy() & (place != TRAIN)
        roles = [unused, place == TEST, (place == 0) & (config.folds == 1)]
        table[f"split{suffix}"] = np.select(roles, ["unused", "test", "validation"], "train")
        table[f"fold{suffix}"] = np.where(unused, TRAIN, np.maximum(place, TRAIN))
    if outer:
        table.insert(5, "part", (places := recorded)[person])
    return Split(table, record(ledger, person_of, places, config), unmeasured, notes)


def _count(people: int) -> str:
    return "1 person" if people == 1 else f"{people} people"


def _ranks(manifest: pd.DataFrame, person: np.ndarray) -> np.ndarray | None:
    """Each person's place when sorted by sex, third of age, site and age. None without any of those."""
    if not available(manifest):
        return None
    people = pd.DataFrame(parsed(manifest)).groupby(person).min()
    people["third"] = np.ceil(3 * people["age"].rank(pct=True))
    return np.argsort(people.sort_values(["sex", "third", "site", "age"], kind="stable").index.to_numpy())


def _people(manifest: pd.DataFrame, seed: int) -> np.ndarray:
    """Number each row's person, in an order drawn from the seed and the pixels. Subjects who share an image are one."""
    subject, subjects = pd.factorize(manifest["subject"])
    first_owner = pd.Series(subject).groupby(manifest["digest"].to_numpy()).transform("first")
    links = coo_array((np.ones(len(manifest)), (subject, first_owner)), shape=(len(subjects),) * 2)
    group = connected_components(links, directed=False)[1][subject]
    lots = [digest([seed, least]) for least in manifest["digest"].groupby(group).min()]
    return np.argsort(np.argsort(lots))[group]


def _place(
    member: pd.DataFrame, earlier: np.ndarray, config: SplitConfig, ranks: np.ndarray | None = None
) -> tuple[np.ndarray, dict[str, str]]:
    """Everybody's place, and the classes that these places cannot measure."""
    rare = member.columns[member.sum() < config.fewest_people]
    kept_in = member[rare].any(axis=1).to_numpy() & ((earlier <= NOT_TEST) | (config.folds > 1) & (earlier != TEST))
    places = deal(member.drop(columns=rare).to_numpy(bool), np.where(kept_in, TRAIN, earlier), config, ranks)

    unmeasured = {}
    for label in member:
        own = places[member[label]]
        others = own[own != TEST]
        parts = {"test": TEST in own, "validation": (own >= 0).any(), "training": TRAIN in own or len(set(others)) > 1}
        if label in rare:
            why = f"and measuring it takes {config.fewest_people}, one for each part of the split"
        elif missing := [part for part, filled in parts.items() if not filled]:
            why = (
                f"but none is free for {' or '.join(missing)}: earlier runs or their other labels fix their split "
                "(a new split.seed deals afresh)"
            )
        else:
            continue
        held = int((own != TRAIN).sum())
        use = "It is trained on, but not measured." if held < len(own) else "It is neither trained on nor measured."
        unused = f" Its images of {_count(held)} held out are unused." if held else ""
        unmeasured[str(label)] = f"{label} has {_count(len(own))}, {why}. {use}{unused}"
    return places, unmeasured


def _try_shipped(
    shipped: pd.Series,
    person: np.ndarray,
    member: pd.DataFrame,
    earlier: np.ndarray,
    dealt: tuple[np.ndarray, dict[str, str]],
    config: SplitConfig,
) -> tuple[np.ndarray, dict[str, str], str]:
    """The shipped split if it is sound and measures all that `dealt` does, else `dealt`; and a sentence on which."""
    parts = shipped.where(shipped != "").groupby(person)
    part = parts.first()
    has_validation = config.folds == 1 and "validation" in set(part)
    wishes = {
        "test": TEST,
        "train": TRAIN if has_validation else NOT_TEST,
        "validation": 0 if has_validation else NOT_TEST,
    }
    wished = part.map(wishes).fillna(FREE).to_numpy(int)
    if crossing := int((parts.nunique() > 1).sum()):
        why = f"{crossing} of {_count(len(part))} are in more than one of its parts"
    elif not {"train", "test"} <= set(part):
        why = "it lacks a train or a test part"
    elif config.test_part:
        why = f"split.test_part is {config.test_part} (for disjoint parts, set split.keep_shipped to false in part 0)"
    elif clash := int(((wished != FREE) & (earlier != FREE) & ((wished == TEST) != (earlier == TEST))).sum()):
        why = f"earlier runs put {_count(clash)} on its other side"
    else:
        places, unmeasured = _place(member, np.where(earlier <= NOT_TEST, np.maximum(earlier, wished), earlier), config)
        if not (lost := sorted(set(unmeasured) - set(dealt[1]))):
            return places, unmeasured, "Nobody crosses the shipped split, so it is kept (split.keep_shipped)."
        why = f"it cannot measure {', '.join(lost)}"
    return *dealt, f"The shipped split is not used: {why}."
