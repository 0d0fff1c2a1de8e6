"""How ingest, preprocess, split and balance grow from 6,400 to 64,000 images, with no table of subjects.

python benchmarks/growth.py FOLDER
"""

import sys
from pathlib import Path

from audit import CASES, write_copy
from measure import NEUROSWEEP, measure

if __name__ == "__main__":
    rows, change, quality = CASES["tenfold"]
    for count in 6400, 64000:
        folder = Path(sys.argv[1]) / str(count)
        write_copy(folder / "scans", rows[:count], change, quality)
        settings = "--recipe", "quick", "--set", "preprocess.size=224", "--set", "balance.method=smoteenn"
        measure(NEUROSWEEP, "init", folder / "study", "--data", folder / "scans", "--in-place", *settings)
        for stage in "ingest", "preprocess", "split", "balance":
            seconds, memory = measure(NEUROSWEEP, "run", stage, "-C", folder / "study")
            print(f"{count} images, {stage}: {seconds:.1f} s, {memory:.1f} GB", flush=True)
