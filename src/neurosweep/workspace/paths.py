"""Where things lie in a study, relative to its folder."""

from collections.abc import Callable
from pathlib import Path

from neurosweep.files import STATE as STATE
from neurosweep.files import T, read

PARAMS = "params.yaml"
LOCK = "dvc.lock"
RAW = "data/raw"

MANIFEST = "data/manifest.csv"
FILES = "data/files.csv"
IMAGES = "data/images.npy"
SLICES = "data/slices.csv"
SPLITS = "data/splits.csv"
LEDGER = "data/ledger.csv"
PLANS = "data/plans.parquet"

WINNER = "models/winner"
BUNDLE = "models/bundle"

COHORT = "reports/cohort.json"
SPLIT = "reports/split.json"
BALANCE = "reports/balance.json"
CHECKS = "reports/checks.json"
SWEEP = "reports/sweep.json"
METRICS = "reports/metrics.json"
EVALUATION = "reports/evaluation.json"
PREDICTIONS = "reports/predictions.csv"
REPORT = "reports/index.html"
FIGURES = "reports/figures"
REGISTERED = "reports/registered.json"

# DVC deletes a stage's outputs before it runs, so what must outlast a rerun lives here.
CELLS = f"{STATE}/cells"
VOLUMES = f"{STATE}/volumes"
PUBLISHED = f"{STATE}/published.json"
CHECKED = f"{STATE}/checked"
ERROR = f"{STATE}/error.txt"


def read_output(root: Path, name: str, parse: Callable[[Path], T]) -> T:
    """Read a stage's output, or say how to get it back."""
    return read(root / name, parse, "`neurosweep run` makes it, or `dvc pull` fetches it.")
