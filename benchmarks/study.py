"""From raw folder to registered model with `quick` on kaggle-alz, beside the peer on the same cells and epochs.

python benchmarks/study.py FOLDER
"""

import os
import sys
from pathlib import Path
from statistics import fmean

from measure import NEUROSWEEP, measure

from neurosweep import Study

DATA = Path(os.environ["NEUROSWEEP_DATA"])
LIKE_THE_PEER = "--set", "balance.method=smoteenn", "--set", "preprocess.normalize=false"

if __name__ == "__main__":
    root = Path(sys.argv[1]) / "quick"
    sources = "--data", DATA / "kaggle-alz", "--labels", DATA / "kaggle-alz-subjects.csv"
    made, _ = measure(NEUROSWEEP, "init", root, *sources, "--recipe", "quick", *LIKE_THE_PEER)
    ran, memory = measure(NEUROSWEEP, "run", "-C", root, quiet=False)
    rows = [row for row in Study(root).leaderboard() if row["kind"] == "combination"]
    print(f"neurosweep: mean validation AUC {fmean(row['validation']['auc'] for row in rows):.3f}")
    print(
        f"neurosweep: {made + ran:.0f} s, {memory:.1f} GB; training {sum(row['seconds'] for row in rows):.0f} core-s",
        flush=True,
    )
    theirs, memory = measure(
        sys.executable, Path(__file__).with_name("peer_study.py"), root, root.with_name("peer"), quiet=False
    )
    print(f"peer: {theirs:.0f} s, {memory:.1f} GB; neurosweep is {theirs / (made + ran):.2f}× as fast")
