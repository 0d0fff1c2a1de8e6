"""The outputs of a study's stages, read back and joined."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurosweep.cohort.manifest import COLUMNS
from neurosweep.errors import UserError
from neurosweep.files import file_digest, read_json
from neurosweep.frames import read_csv
from neurosweep.pipeline import layout as at
from neurosweep.pipeline.graph import REVISIONS, user_files
from neurosweep.pipeline.params import Params
from neurosweep.sweep.cells import Bench


@dataclass(frozen=True)
class Outputs:
    root: Path
    params: Params

    def path(self, name: str) -> Path:
        if not (self.root / name).exists():
            raise UserError(f"{self.root / name} is missing. `neurosweep run` makes it, or `dvc pull` fetches it.")
        return self.root / name

    def report(self, name: str) -> Any:
        return read_json(self.path(name))

    @cached_property
    def manifest(self) -> pd.DataFrame:
        return read_csv(self.path(at.MANIFEST))

    @cached_property
    def classes(self) -> list[str]:
        return sorted(set(self.manifest["label"]))

    @cached_property
    def items(self) -> pd.DataFrame:
        """The manifest, with each item's `split` and `fold`."""
        splits = read_csv(self.path(at.SPLITS), fold=int)
        if not splits["path"].equals(self.manifest["path"]):
            raise UserError("The data has changed since it was split. `neurosweep run` brings the study up to date.")
        return self.manifest.assign(split=splits["split"], fold=splits["fold"])

    @cached_property
    def slices(self) -> pd.DataFrame:
        """A row of `items` for each row of `images`."""
        return self.items.iloc[read_csv(self.path(at.SLICES), item=int)["item"]].reset_index(drop=True)

    @cached_property
    def images(self) -> np.ndarray:
        return np.load(self.path(at.IMAGES), mmap_mode="r")

    @cached_property
    def plans(self) -> pd.DataFrame:
        return pd.read_parquet(self.path(at.PLANS))

    def bench(self, cells: str = at.CELLS) -> Bench:
        plans = {}
        for key, plan in self.plans.groupby(["plan", "fold"]):
            if self.params.leaky:  # The published protocol takes every row for a person.
                scans = subjects = np.arange(len(plan)).astype(str)
            else:
                scans, subjects = (self.slices[name].to_numpy()[plan["first"]] for name in ("scan", "subject"))
            plans[str(key[0]), int(key[1])] = plan.assign(scan=scans, subject=subjects)
        digest_of = cache(lambda name: file_digest(self.path(name)))
        return Bench(
            self.root / at.IMAGES,
            plans,
            self.classes,
            self.params.sweep.metric,
            self.params.leaky,
            self.root / cells,
            lambda of: [REVISIONS["sweep"], *map(digest_of, [at.IMAGES, *user_files(self.root, of)])],
            self.root,
        )


def covariates(items: pd.DataFrame) -> pd.DataFrame:
    """Those of the label table's other columns that have one value for each scan, indexed by scan."""
    scans = items.drop(columns=[*COLUMNS, "split", "fold"], errors="ignore").groupby(items["scan"])
    return scans.first().loc[:, scans.nunique().max() <= 1]
