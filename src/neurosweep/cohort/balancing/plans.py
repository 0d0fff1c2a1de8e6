"""One plan for each balancer and fold: which blends train, and which images validate and test."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from neurosweep.cohort.balancing.config import BALANCERS, BalanceConfig
from neurosweep.cohort.balancing.part import Part
from neurosweep.cohort.balancing.space import DIMENSIONS, EXACT_LIMIT, Space
from neurosweep.cohort.splitting.config import SplitConfig
from neurosweep.cohort.splitting.deal import FREE, TEST, deal
from neurosweep.cohort.summaries import BalanceSummary
from neurosweep.errors import UserError
from neurosweep.progress import log

COLUMNS = ["plan", "fold", "role", "first", "second", "weight", "label", "cost"]


def make_plans(
    images: np.ndarray, slices: pd.DataFrame, configs: list[BalanceConfig], split: SplitConfig
) -> tuple[pd.DataFrame, list[BalanceSummary]]:
    """The plans' rows (COLUMNS), and for each plan and fold the training part's counts before and after.

    Under the paper protocol the counts are of the whole set, since that is what is resampled.
    """
    labels, classes = pd.factorize(slices["label"], sort=True)
    subjects, _ = pd.factorize(slices["subject"])
    rows = np.arange(len(slices))
    real = pd.DataFrame({"first": rows, "second": rows, "weight": 0.0, "label": labels, "cost": 1.0})
    paper = split.protocol == "paper"
    space = Space(images, rows if paper else rows[slices["split"] == "train"])

    plans, summaries, alone = [], [], set()
    for config in {config.name: config for config in configs}.values():
        for fold in range(1 if paper else split.folds):
            validation = (slices["fold"] == fold).to_numpy()
            train = rows if paper else rows[(slices["split"] == "train") & ~validation]
            part = Part(train, labels[train], subjects, space, config.other_subjects)
            plan = _balance(part, config)
            if paper:
                by_fold = dict(enumerate(_deal_images(plan, split)))
            else:
                roles = {
                    "train": plan,
                    "validation": real[validation],
                    "test": real[slices["split"].to_numpy() == "test"],
                }
                by_fold = {fold: pd.concat(each.assign(role=role) for role, each in roles.items())}
            plans += [each.assign(plan=config.name, fold=number) for number, each in by_fold.items()]
            summaries += [_summarize(part, plan, list(classes), config.name, number) for number in by_fold]
            if config.other_subjects and "other_subjects" not in config.inert():
                alone |= {name for name, people in summaries[-1]["people_before"].items() if people == 1}
    for name in sorted(alone):
        log.warning(f"{name} has one person to train on, so its blends are of that person despite other_subjects.")
    if any(summary["projected"] for summary in summaries):
        log.info(f"With over {EXACT_LIMIT:,} training images, neighbours come from {DIMENSIONS} projected dimensions.")
    return pd.concat(plans, ignore_index=True)[COLUMNS].astype(real.dtypes), summaries


def _balance(part: Part, config: BalanceConfig) -> pd.DataFrame:
    """Run a balancer, and hold it to the training part: users write their own."""
    plan = BALANCERS.load(config.method)(part, config)
    if not isinstance(plan, pd.DataFrame) or not {"first", "second", "weight", "label"} <= set(plan):
        raise UserError(f"The balancer {config.method} must return a DataFrame with first, second, weight and label.")
    if plan.empty:
        raise UserError(f"{config.name} leaves none of the {len(part.rows):,} images. Use balance.method=smote.")
    plan = plan.reset_index(drop=True)
    plan["cost"] = plan.get("cost", 1.0)
    rules = {
        "first and second must be among part.rows": plan[["first", "second"]].isin(part.rows).all(axis=1),
        "label must be among part.labels": plan["label"].isin(part.labels),
        "weight must be from 0 to 1": plan["weight"].between(0, 1),
        "cost must be positive and finite": plan["cost"].between(0, np.inf, inclusive="neither"),
    }
    for rule, kept in rules.items():
        if not kept.all():
            raise UserError(f"The balancer {config.method} returned {(~kept).sum()} bad rows: {rule}.")
    return plan.assign(cost=plan["cost"] / plan["cost"].mean()).astype({"first": int, "second": int})


def _deal_images(plan: pd.DataFrame, split: SplitConfig) -> Iterator[pd.DataFrame]:
    """The published protocol, for each fold: every resampled row is dealt as if it were a person."""
    order = np.random.default_rng(split.seed).permutation(len(plan))
    member = pd.get_dummies(plan["label"]).to_numpy()
    places = deal(member[order], np.full(len(plan), FREE), split)[np.argsort(order)]
    for fold in range(split.folds):
        role = np.select([places == TEST, places == fold], ["test", "validation"], "train")
        cost = plan["cost"] / plan["cost"][role == "train"].mean()
        yield plan.assign(role=role, cost=cost.where(role == "train", 1.0))


def _summarize(part: Part, plan: pd.DataFrame, classes: list[str], name: str, fold: int) -> BalanceSummary:
    before, after = (
        {label: rows.loc[rows["label"] == k, ["first", "second"]] for k, label in enumerate(classes)}
        for rows in (part.unchanged(), plan)
    )
    return BalanceSummary(
        plan=name,
        fold=fold,
        before={label: len(rows) for label, rows in before.items()},
        after={label: len(rows) for label, rows in after.items()},
        people_before={label: len(np.unique(part.subjects[rows])) for label, rows in before.items()},
        people_after={label: len(np.unique(part.subjects[rows])) for label, rows in after.items()},
        same_subject_neighbours=float(np.concatenate(part.same_subject).mean()) if part.same_subject else None,
        projected=bool(part.same_subject) and part.space.projected,
    )
