"""Age, sex and site in evaluation: the model that sees only those, and scores with them taken out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from neurosweep.cohort.confounds import LEVEL, available, differences, overlap_weights, parsed
from neurosweep.evaluation.metrics import score
from neurosweep.evaluation.predictions import Predictions, concatenate


@dataclass(frozen=True)
class Confounds:
    """What a cohort's table says about age, sex and site. Without any of them it is empty."""

    names: Sequence[str] = ()
    differing: Sequence[str] = ()
    """Those in which the classes differ."""
    weights: pd.Series | None = None
    """By scan. They make the classes alike in all of `names`."""
    alone: Sequence[Predictions] = ()
    """What the model without images says of the test scans."""

    @classmethod
    def of(cls, items: pd.DataFrame, alone: Sequence[Predictions] = ()) -> "Confounds":
        if not (names := available(items)) or items["label"].nunique() < 2:
            return cls()
        found = differences(items)
        return cls(names, list(found.loc[found["p"] < LEVEL, "covariate"]), overlap_weights(items), alone)

    @property
    def listed(self) -> str:
        """Such as: age, sex and site."""
        return " and ".join(", ".join(self.names).rsplit(", ", 1))

    @property
    def adjustment(self) -> str:
        """Words to follow a headline score's name."""
        return f", adjusted for {self.listed}," if self.differing else ""

    def adjusted(self, p: Predictions) -> Predictions:
        return p if self.weights is None else replace(p, weights=self.weights.reindex(p.scans, fill_value=0).to_numpy())

    def headline(self, p: Predictions) -> Predictions:
        """Adjusted where the classes differ."""
        return self.adjusted(p) if self.differing else p

    def auc_alone(self, p: Predictions) -> float | None:
        """That of the model without images, on the same scans."""
        if not self.alone:
            return None
        own = concatenate(self.alone)
        return score(own.take(np.isin(own.scans, p.scans)))["auc"]


def baseline(train: pd.DataFrame, rows: pd.DataFrame, classes: Sequence[str]) -> Predictions | None:
    """Fit on `train` and predict each of `rows`. Both have `label` (a class name), `scan` and `subject`.

    Classes count evenly, as in a balanced network, and so do the subjects of a class. A missing or unseen value counts
    as the training average. None when there is no covariate, or only one class, to learn from.
    """
    from sklearn.linear_model import LogisticRegression

    train, rows = (table.astype({"label": str}) for table in (train, rows))
    names, index = available(train), {name: k for k, name in enumerate(classes)}
    if not names or rows.empty or train["label"].nunique() < 2:
        return None
    weights = 1 / train.groupby(["label", "subject"])["label"].transform("size")
    weights *= weights.sum() / train["label"].nunique() / weights.groupby(train["label"].to_numpy()).transform("sum")
    known = parsed(train.drop_duplicates(["subject", *names]))
    model = LogisticRegression(max_iter=1000)
    model.fit(_features(parsed(train), known, names), train["label"].map(index), sample_weight=weights)
    logits = np.full((len(rows), len(classes)), -np.inf)
    logits[:, model.classes_] = model.predict_log_proba(_features(parsed(rows), known, names))
    return Predictions(
        logits, *(column.to_numpy() for column in (rows["label"].map(index), rows["scan"], rows["subject"]))
    )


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
