"""Whether bfloat16 steps learn what float32 steps learn: `sepconv` on kaggle-alz, for two epochs from eight seeds.

python benchmarks/precision.py FOLDER
"""

import os
import sys
from pathlib import Path

import pandas as pd

from neurosweep import Study

DATA = Path(os.environ["NEUROSWEEP_DATA"])
SETTINGS = {
    "balance.method": "smoteenn",
    "preprocess.normalize": False,
    "model.initializer": "he_normal",
    "train": {"precision": ["auto", "float32"], "epochs": 2},
    "sweep": {"seeds": list(range(8)), "baseline": False},
}

if __name__ == "__main__":
    sources = DATA / "kaggle-alz", DATA / "kaggle-alz-subjects.csv"
    study = Study.init(Path(sys.argv[1]) / "precision", *sources, "quick", SETTINGS, in_place=True)
    study.run("sweep")
    cells = pd.DataFrame(cell.combination.axes | cell.record.history[-1].metrics for cell in study.results().cells)
    print(cells.groupby("train.precision")[["train.loss", "val.auc"]].agg(["mean", "std", "count"]).round(3))
