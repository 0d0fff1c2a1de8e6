"""The baseline that sees no image: logistic regression on age, sex and site."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from neurosweep.evaluation.predictions import Predictions

COVARIATES = ("age", "sex", "site")


def available(train: pd.DataFrame) -> list[str]:
    """The covariates that the table has and that vary in it."""
    return [name for name, column in _parsed(train).items() if column.nunique() > 1]


def baseline(train: pd.DataFrame, rows: pd.DataFrame, classes: Sequence[str]) -> Predictions | None:
    """Fit on `train` and predict each of `rows`. Both have `label` (a class name), `scan` and `subject`.

    Classes count evenly, as in a balanced network, and so do the subjects of a class. A missing or unseen value counts
    as the training average. None when there is no covariate, or only one class, to learn from.
    """
    from sklearn.linear_model import LogisticRegression

    names, index = available(train), {name: k for k, name in enumerate(classes)}
    if not names or train["label"].nunique() < 2:
        return None
    weights = 1 / train.groupby(["label", "subject"])["label"].transform("size")
    weights *= weights.sum() / train["label"].nunique() / weights.groupby(train["label"].to_numpy()).transform("sum")
    known = _parsed(train.drop_duplicates(["subject", *names]))
    model = LogisticRegression(max_iter=1000)
    model.fit(_features(_parsed(train), known, names), train["label"].map(index), sample_weight=weights)
    logits = np.full((len(rows), len(classes)), -np.inf)
    logits[:, model.classes_] = model.predict_log_proba(_features(_parsed(rows), known, names))
    return Predictions(
        logits, *(column.to_numpy() for column in (rows["label"].map(index), rows["scan"], rows["subject"]))
    )


def _parsed(table: pd.DataFrame) -> dict[str, pd.Series]:
    text = table.reindex(columns=list(COVARIATES)).astype("string").fillna("")
    words = {name: text[name].str.strip().str.lower().replace("", pd.NA) for name in ("sex", "site")}
    age = pd.to_numeric(text["age"], errors="coerce").astype(float)
    # Tables code an unknown age as -4 or 999.
    return {"age": age.where(age.between(0, 130)), **words}


def _features(table: dict[str, pd.Series], known: dict[str, pd.Series], names: list[str]) -> np.ndarray:
    columns = []
    for name in names:
        if name == "age":
            columns.append(((table[name] - known[name].mean()) / known[name].std()).fillna(0))
        else:
            shares = known[name].value_counts(normalize=True).sort_index()
            seen = table[name].isin(shares.index)
            columns += [(table[name].isin([value]) - share) * seen for value, share in shares.items()]
    return np.column_stack(columns).astype(float)
