"""The recipe `best` on the real sets, any dementia against none, with everybody tested.

    python benchmarks/best.py FOLDER [SET...]

Each set is run with three split seeds.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np

from neurosweep import Study

DATA = Path(os.environ["NEUROSWEEP_DATA"])
SETS = {
    "kaggle-alz": {"data.merge": {"Dementia": ["VeryMildDemented", "MildDemented", "ModerateDemented"]}},
    "oasis1-coronal": {"data.select": {"age": {"min": 60}}},
    "oasis1-planes": {},
}

if __name__ == "__main__":
    for name in sys.argv[2:] or SETS:
        study = Study.init(Path(sys.argv[1], name), DATA / name, None, "best", SETS[name], in_place=True, git=False)
        scores = []
        for seed in range(3):
            start = time.perf_counter()
            study.run(changes={"split.seed": seed})
            scan = study.evaluation()["test"]["scan"]
            raw = scan.get("raw", scan)
            scores.append([scan["auc"], raw["auc"], scan["balanced_accuracy"]])
            shown = f"AUC {scan['auc']:.3f} {np.round(scan['intervals']['auc'], 2)}, raw {raw['auc']:.3f}"
            print(f"{name}, seed {seed}: {shown}, {time.perf_counter() - start:.0f} s", flush=True)
        print(f"{name}: mean AUC, raw AUC and balanced accuracy {np.mean(scores, axis=0).round(3)}", flush=True)
