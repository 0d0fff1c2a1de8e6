"""The recipe `best` on kaggle-alz: any dementia against none, in five outer folds by subject.

    python benchmarks/best.py FOLDER

Each outer fold is a whole study, whose winner is picked on inner folds. The features themselves were designed on every
second person of each class, so the other half is also reported alone.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from neurosweep import Study
from neurosweep.evaluation.intervals import intervals
from neurosweep.evaluation.metrics import score
from neurosweep.evaluation.predictions import Predictions

DATA = Path(os.environ["NEUROSWEEP_DATA"])
TABLE = DATA / "kaggle-alz-subjects.csv"
MERGE = {"data.merge": {"Dementia": ["VeryMildDemented", "MildDemented", "ModerateDemented"]}}

if __name__ == "__main__":
    study = Study.init(sys.argv[1], DATA / "kaggle-alz", TABLE, "best", MERGE, in_place=True, git=False)
    folds = []
    for part in range(5):
        study.run("evaluate", {"split.test_part": part})
        folds.append(pd.read_csv(study.root / "reports/predictions.csv"))
        print(f"fold {part}: {study.results().winner}, AUC {study.evaluation()['test']['scan']['auc']:.3f}", flush=True)
    scans = pd.concat(folds)
    assert scans["subject"].is_unique and len(scans) == 200
    labels = pd.read_csv(TABLE).groupby("subject")["label"].first()
    untouched = scans["subject"].isin(labels.index[labels.groupby(labels).cumcount() % 2 == 1])
    for name, rows in {"all": scans, "design half": scans[~untouched], "untouched half": scans[untouched]}.items():
        logits, ids = np.log(rows[["p(Dementia)", "p(NonDemented)"]].to_numpy()), rows["subject"].to_numpy(str)
        pooled = Predictions(logits, (rows["label"] == "NonDemented").to_numpy(int), ids, ids)
        for metric in "auc", "balanced_accuracy":
            print(f"{name} ({len(rows)}): {metric} {score(pooled)[metric]:.3f}", np.round(intervals(pooled)[metric], 3))
