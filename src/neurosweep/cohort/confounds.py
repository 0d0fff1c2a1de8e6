"""Age, sex and site: whether the classes differ in them, and the weights that make the classes alike."""

import numpy as np
import pandas as pd

COVARIATES = ("age", "sex", "site")
LEVEL = 0.05
_FEWEST_COMPARABLE = 2


def parsed(table: pd.DataFrame) -> dict[str, pd.Series]:
    """Each covariate's column, with NA where it is unknown."""
    text = table.reindex(columns=list(COVARIATES)).astype("string").fillna("")
    words = {name: text[name].str.strip().str.lower().replace("", pd.NA) for name in ("sex", "site")}
    age = pd.to_numeric(text["age"], errors="coerce").astype(float)
    # Tables code an unknown age as -4 or 999.
    return {"age": age.where(age.between(0, 130)), **words}


def available(table: pd.DataFrame) -> list[str]:
    """The covariates that the table has and that vary in it."""
    return [name for name, column in parsed(table).items() if column.nunique() > 1]


def differences(items: pd.DataFrame) -> pd.DataFrame:
    """For each available `covariate`, the `p` that people's classes do not differ in it, and a `summary` by class."""
    from scipy import stats

    people = items.drop_duplicates(["subject", "label"])
    rows = []
    for name in available(people):
        known = parsed(people)[name].dropna()
        groups = dict(list(known.groupby(people["label"], observed=True)))
        if name == "age":
            p = stats.kruskal(*groups.values()).pvalue if len(groups) > 1 else 1
            summary = [f"{label} {ages.mean():.1f}" for label, ages in groups.items()]
        else:
            p = stats.chi2_contingency(pd.crosstab(known, people["label"].astype(str))).pvalue
            summary = [
                f"{label} {(own == known.mode()[0]).mean():.0%} {known.mode()[0]}" for label, own in groups.items()
            ]
        rows.append((name, float(p), ", ".join(summary)))
    return pd.DataFrame(rows, columns=["covariate", "p", "summary"])


def overlap_weights(items: pd.DataFrame) -> pd.Series:
    """For each scan, how much it counts once the classes are made alike in the covariates (Li and Li, 2019).

    It is 1 where they say nothing about the class, and near 0 where they give it away, as for the young among
    controls. If hardly anybody in some class has a counterpart in the others, all weights are 0.
    """
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import SplineTransformer

    scans = items.drop_duplicates("scan")
    columns, labels = [], pd.factorize(scans["label"])[0]
    for name in available(scans):
        values = parsed(scans)[name]
        if name == "age":
            splines = SplineTransformer(3 if len(scans) < 100 else 4, 2)
            columns += [splines.fit_transform(values.fillna(values.mean()).to_frame()), values.isna().to_frame()]
        else:
            columns.append(pd.get_dummies(values))
    features = np.hstack(columns).astype(float)
    model = LogisticRegression(C=1000, class_weight="balanced", max_iter=2000).fit(features, labels)
    inverse = 1 / model.predict_proba(features).clip(1e-12)
    weights = inverse.shape[1] * inverse[np.arange(len(labels)), labels] / inverse.sum(axis=1)
    return pd.Series(weights * (np.bincount(labels, weights).min() >= _FEWEST_COMPARABLE), scans["scan"].to_numpy())
