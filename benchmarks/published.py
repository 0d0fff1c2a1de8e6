"""Recipes on kaggle-alz under the published protocol and by subject.

    python benchmarks/published.py FOLDER [NAME...]

The studies stay in FOLDER, so a second call carries on where the first stopped.
All of them take about an hour of one core.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from neurosweep import Study

DATA = Path(os.environ["NEUROSWEEP_DATA"])
ONE_CELL = {"model.initializer": "he_normal", "model.pooling": "average", "train.optimizer": "adam", "split.folds": 1}
PAPER = {"split.protocol": "paper"}
HALF = {"preprocess.size": [104, 88]}
ADAM = {"train.optimizer": "adam", "train.rate": 0.0003, "train.clip": 0}
SHORT = ONE_CELL | {"train.epochs": 6, "balance.method": "smoteenn", "preprocess.normalize": False}
STUDIES = {
    # sepconv's text splits 80/20 and has no validation part, so ours is kept small.
    "sepconv-paper": ("sepconv", ONE_CELL | PAPER | {"train.epochs": 12, "split.validation": 0.05}),
    "sepconv-subject": ("sepconv", ONE_CELL | {"train.epochs": 4}),
    "altpool-paper": ("altpool", PAPER | HALF | {"train.epochs": 25}),
    "altpool-subject": ("altpool", HALF | {"train.epochs": 8}),
    "altpool-paper-unaugmented": ("altpool", PAPER | HALF | {"train.epochs": 12, "augment.enabled": False}),
    "altpool-paper-adam": ("altpool", PAPER | HALF | ADAM | {"train.epochs": 8, "augment.enabled": False}),
    "shuffled-paper": ("quick", SHORT | PAPER | {"train.epochs": 24}),
    "shuffled-subject": ("quick", SHORT),
}


def shuffled_table(path):
    """Every person keeps their images and takes another person's label."""
    table = pd.read_csv(DATA / "kaggle-alz-subjects.csv")
    labels = table.groupby("subject")["label"].first()
    table["label"] = table["subject"].map(pd.Series(np.random.default_rng(0).permutation(labels), labels.index))
    table.to_csv(path, index=False)
    return path


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or STUDIES:
        recipe, changes = STUDIES[name]
        if not (folder / name).exists():
            labels = shuffled_table(folder / "shuffled.csv") if "shuffled" in name else DATA / "kaggle-alz-subjects.csv"
            changes = changes | {"sweep.baseline": False, "resources.cores": 1}
            Study.init(folder / name, DATA / "kaggle-alz", labels, recipe, changes, in_place=True, git=False)
        study = Study(folder / name)
        study.run()
        for unit, scores in study.evaluation()["test"].items():
            shown = (
                f"{m} {scores[m]:.4f} {np.round(scores['intervals'][m], 3)}"
                for m in ("accuracy", "balanced_accuracy", "auc")
            )
            print(name, f"per {unit} ({scores['rows']}):", *shown, flush=True)
        print(name, "gate:", study.registry().resolve("challenger").tags["gate"], flush=True)
