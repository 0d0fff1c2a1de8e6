"""Great Expectations judges small tables of facts about the cohort and its plans.

Each table has a row for each thing that can fail, so the rows that an expectation rejects make the message.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import great_expectations as gx
import great_expectations.expectations as gxe
import numpy as np
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig

from neurosweep.cohort import confounds
from neurosweep.cohort.balancing.config import BalanceConfig
from neurosweep.cohort.expectations.config import ValidateConfig
from neurosweep.cohort.summaries import CheckResult

_PLACEHOLDERS = ["", "-", "?", "#n/a", "n/a", "na", "nan", "null", "unknown"]
_SHOWN = 4
_REMOVE_NOTHING = "Cleaning is harsh on few slices a person; --set balance.method=smote removes nothing."


@dataclass(frozen=True)
class Check:
    """An expectation, the facts that it judges, and what to say about it."""

    name: str
    critical: bool
    facts: pd.DataFrame
    expectation: Any
    holds: str  # The message when it passes.
    finding: str  # For each rejected row, formatted with its columns.
    remedy: str


def check(
    slices: pd.DataFrame,
    plans: pd.DataFrame,
    balance_configs: list[BalanceConfig],
    unmeasured: Collection[str],
    config: ValidateConfig,
    leaky: bool,
) -> list[CheckResult]:
    """Each check's name, passed, severity (critical or warning) and message."""
    classes = slices.groupby("label").agg(images=("label", "size"), people=("subject", "nunique")).reset_index()
    classes["label"] = classes["label"].astype(str)
    classes["measured"] = ~classes["label"].isin(list(unmeasured))
    checks = [
        *_cohort_checks(classes, config, leaky),
        Check(
            "classes alike in age, sex and site",
            False,
            confounds.differences(slices[~slices["label"].isin(list(unmeasured))]),
            _between("p", low=confounds.LEVEL),
            f"The classes do not differ measurably in {', '.join(confounds.available(slices))}.",
            "the classes differ in {covariate} ({summary}; p = {p:.2g})",
            "Test scores are adjusted for that. data.match builds a matched cohort.",
        ),
        *_plan_checks(classes, slices, plans, balance_configs, config, leaky),
        *_leak_checks(slices, plans, leaky),
    ]
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("cohort").add_dataframe_asset("facts")
    batches = asset.add_batch_definition_whole_dataframe("all")
    return [_judge(each, batches) for each in checks if len(each.facts)]


def _judge(check: Check, batches: Any) -> CheckResult:
    facts = check.facts.reset_index(drop=True)
    result = batches.get_batch({"dataframe": facts}).validate(check.expectation, result_format="COMPLETE")
    message = check.holds
    if not result.success:
        rejected = result.result["unexpected_index_list"]
        findings = [check.finding.format(**row) for row in facts.loc[rejected[:_SHOWN]].to_dict("records")]
        findings += [f"and {len(rejected) - _SHOWN:,} more"] * (len(rejected) > _SHOWN)
        message = f"{'; '.join(findings)}. {check.remedy}"
    passed = bool(result.success)
    return CheckResult(
        name=check.name, passed=passed, severity="critical" if check.critical else "warning", message=message
    )


def _between(column: str, low: float | None = None, high: float | None = None) -> Any:
    return gxe.ExpectColumnValuesToBeBetween(column=column, min_value=low, max_value=high)


def _cohort_checks(classes: pd.DataFrame, config: ValidateConfig, leaky: bool) -> Iterator[Check]:
    yield Check(
        "known labels",
        True,
        classes.assign(spelling=classes["label"].str.strip().str.lower()),
        gxe.ExpectColumnValuesToBeInSet(column="label", value_set=config.labels)
        if config.labels
        else gxe.ExpectColumnValuesToNotBeInSet(column="spelling", value_set=_PLACEHOLDERS),
        f"The labels are {', '.join(classes['label'])}.",
        "{label!r} ({images:,} images) is not a known label",
        "Correct it, leave it out with data.drop, or list the classes in checks.labels.",
    )
    measured = classes[classes["measured"]]
    yield Check(
        "enough subjects per class",
        not leaky,
        measured,
        _between("people", low=config.min_subjects),
        f"Every measured class has at least {config.min_subjects} subjects.",
        f"{{label}} has {{people}} of the {config.min_subjects} subjects needed",
        "Add people, use data.merge or data.drop, or lower checks.min_subjects.",
    )
    yield Check(
        "every class measured",
        False,
        classes,
        gxe.ExpectColumnValuesToBeInSet(column="measured", value_set=[True]),
        "No class is reported apart.",
        "{label} (subjects: {people}, images: {images:,}) is reported apart",
        "It stays out of the scores; data.merge can join it to another class.",
    )
    for name, key, among in [
        ("class balance", "warn_imbalance", classes),
        ("no extreme imbalance", "max_imbalance", measured),
    ]:
        counts = among.melt("label", ["images", "people"], var_name="unit", value_name="count")
        limit = getattr(config, key)
        yield Check(
            f"{name} before resampling",
            key == "max_imbalance",
            _ratios(counts, ["unit"]),
            _between("ratio", high=limit),
            f"No class outnumbers another by more than {limit:g} to 1, in images or in people.",
            "{largest} outnumbers {label} by {most:,} to {count:,} {unit} ({ratio:.3g} to 1)",
            f"The limit is {limit:g} (checks.{key}); data.merge joins classes.",
        )


def _ratios(counts: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Each class beside the largest in its group, worst first."""
    counts = counts.sort_values("count", ascending=False, kind="stable")
    largest = counts.groupby(by)[["label", "count"]].transform("first")
    counts = counts.assign(largest=largest["label"], most=largest["count"], ratio=largest["count"] / counts["count"])
    return counts.sort_values("ratio", ascending=False, kind="stable")


def _plan_checks(
    classes: pd.DataFrame,
    slices: pd.DataFrame,
    plans: pd.DataFrame,
    configs: list[BalanceConfig],
    config: ValidateConfig,
    leaky: bool,
) -> Iterator[Check]:
    names = list(dict.fromkeys(each.name for each in configs))
    every = pd.MultiIndex.from_product([names, plans["fold"].unique(), classes.index], names=["plan", "fold", "label"])
    weights = plans[plans["role"] == "train"].groupby(every.names)["cost"].sum()
    counts = weights.reindex(every, fill_value=0).reset_index(name="count")
    counts["label"] = counts["label"].map(classes["label"])
    pool = slices[leaky | (slices["split"] == "train")]
    before = {fold: pool["label"][pool["fold"] != fold].value_counts() for fold in counts["fold"].unique()}
    counts["before"] = [before[fold].get(label, 0) for fold, label in zip(counts["fold"], counts["label"], strict=True)]
    yield Check(
        "every class trained on",
        True,
        counts.groupby("label", as_index=False)["before"].min(),
        _between("before", low=1),
        "Every class has training images.",
        "{label} has no training images, since all its people are held out",
        "Leave it out with data.drop, or deal afresh with another split.seed.",
    )
    yield Check(
        "no class erased",
        True,
        counts[counts["before"] > 0],
        _between("count", low=np.finfo(float).tiny),
        "Balancing leaves every class in every training part.",
        "{plan} leaves none of the {before:,} training images of {label} in fold {fold}",
        _REMOVE_NOTHING,
    )
    balanced = _ratios(counts[(counts["count"] > 0) & (counts["plan"] != "none")], ["plan", "fold"])
    for name, key in [("class balance", "warn_imbalance_after"), ("no extreme imbalance", "max_imbalance_after")]:
        limit = getattr(config, key)
        yield Check(
            f"{name} after resampling",
            key == "max_imbalance_after",
            balanced,
            _between("ratio", high=limit),
            f"After balancing, no class outweighs another by more than {limit:g} to 1.",
            "{plan}, fold {fold}: {most:,.0f} images of {largest} to {count:,.0f} of {label} ({ratio:.3g} to 1)",
            f"The limit is {limit:g} (checks.{key}). {_REMOVE_NOTHING}",
        )


def _leak_checks(slices: pd.DataFrame, plans: pd.DataFrame, leaky: bool) -> Iterator[Check]:
    """From the plans, which are what is trained on: a blend puts both of its images in its role.

    The messages count, and name nobody, since they are sent to the tracking server.
    """
    role = pd.Categorical(plans["role"], ["train", "validation", "test"]).codes
    run = plans.groupby(["plan", "fold"]).ngroup().to_numpy()
    for noun, column in [("subject", "subject"), ("image", "digest")]:
        key, distinct = pd.factorize(slices[column])
        used = np.zeros((len(distinct), run.max() + 1, 3), bool)
        for end in ("first", "second"):
            used[key[plans[end]], run, role] = True
        used[:, :, -1] = used[:, :, -1].any(1, keepdims=True)  # What tests one plan or fold may train no other.
        each = slices.assign(crosses=used.sum(2).max(1)[key] > 1).drop_duplicates(["label", column])
        yield Check(
            f"no {noun} in two splits",
            not leaky,
            each.groupby("label")["crosses"].agg(crossing="sum", total="size").reset_index(),
            _between("crossing", high=0),
            f"Each of the {len(distinct):,} distinct {noun}s is in one split.",
            f"{{label}} has {{crossing:,}} of {{total:,}} {noun}s in more than one split",
            "The paper protocol leaks by design." if leaky else "Scores would be inflated. Run the split stage again.",
        )
