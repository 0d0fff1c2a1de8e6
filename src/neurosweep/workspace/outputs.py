"""The outputs of a study's stages, read back and joined."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurosweep.caveats import Caveats
from neurosweep.cohort.identity.exposure import marks_of
from neurosweep.cohort.manifest import COLUMNS, CohortSummary
from neurosweep.cohort.summaries import BalanceSummary, CheckResult, SplitSummary
from neurosweep.errors import UserError
from neurosweep.evaluation.covariates import Confounds, baseline
from neurosweep.files import T, digest, file_digest, read_json
from neurosweep.frames import read_csv
from neurosweep.imaging.config import PreprocessConfig
from neurosweep.sweep.cells import SweepInputs
from neurosweep.sweep.results import Results
from neurosweep.workspace import paths
from neurosweep.workspace.params import Params
from neurosweep.workspace.params_file import read_yaml
from neurosweep.workspace.stamps import REVISIONS, user_files


@dataclass(frozen=True)
class Outputs:
    """`params` plan the next work. How the files here were made is read from `dvc.lock` and from the files."""

    root: Path
    params: Params
    part: int | None = None
    """The outer part of nested cross-validation whose splits and plans these are. None is the final model's."""

    @cached_property
    def parts(self) -> "list[Outputs]":
        return [replace(self, part=int(name[5:])) for name in self._splits if name.startswith("fold_")]

    def read(self, name: str, parse: Callable[[Path], T]) -> T:
        return paths.read_output(self.root, name, parse)

    @cached_property
    def cohort(self) -> CohortSummary:
        return self.read(paths.COHORT, lambda path: CohortSummary(**read_json(path)))

    @cached_property
    def split(self) -> SplitSummary:
        return self.read(paths.SPLIT, read_json)

    @cached_property
    def balance(self) -> list[BalanceSummary]:
        return self.read(paths.BALANCE, read_json)

    @cached_property
    def checks(self) -> list[CheckResult]:
        return self.read(paths.CHECKS, read_json)

    @cached_property
    def results(self) -> Results:
        return self.read(paths.SWEEP, Results.read)

    @cached_property
    def manifest(self) -> pd.DataFrame:
        return self.read(paths.MANIFEST, read_csv)

    @cached_property
    def classes(self) -> list[str]:
        return self.cohort.classes or sorted(set(self.manifest["label"]))

    @cached_property
    def items(self) -> pd.DataFrame:
        """The manifest, with each item's `split` and `fold`. Its labels sort in the classes' order."""
        splits, suffix = self._splits, "" if self.part is None else f"_{self.part}"
        if not splits["path"].equals(self.manifest["path"]):
            raise UserError(f"{paths.MANIFEST} no longer fits {paths.SPLITS}. `neurosweep run` brings them up to date.")
        labels = pd.Categorical(self.manifest["label"], self.classes)
        return self.manifest.assign(
            label=labels, split=splits[f"split{suffix}"], fold=splits[f"fold{suffix}"].astype(int)
        )

    @cached_property
    def _splits(self) -> pd.DataFrame:
        return self.read(paths.SPLITS, read_csv)

    @cached_property
    def confounds(self) -> Confounds:
        """Among the measured classes, with the model without images scored on the same people as a model with them."""
        if self.caveats.leaky:
            return Confounds()
        scans = [each.items.drop_duplicates("scan") for each in self.parts or [self]]
        alone = [
            baseline(own[own["split"].isin(["train", "validation"])], own[own["split"] == "test"], self.classes)
            for own in scans
        ]
        measured = self.items[~self.items["label"].isin(list(self.split["apart"]))]
        return Confounds.of(measured, [each for each in alone if each])

    @cached_property
    def slices(self) -> pd.DataFrame:
        """A row of `items` for each row of `images`, with preprocessing's `flag`."""
        rows = self.read(paths.SLICES, lambda path: read_csv(path, item=int).loc[range(len(self.images))])
        return self.items.iloc[rows["item"]].reset_index(drop=True).assign(flag=rows["flag"])

    @cached_property
    def images(self) -> np.ndarray:
        return self.read(paths.IMAGES, partial(np.load, mmap_mode="r"))

    @cached_property
    def plans(self) -> pd.DataFrame:
        plans = self.read(paths.PLANS, pd.read_parquet)
        if "part" not in plans:
            return plans
        return plans[plans["part"].isna() if self.part is None else plans["part"] == self.part].drop(columns="part")

    def recorded(self, stage: str, entry: str) -> Any:
        """What DVC recorded when a stage last ran: its `deps`, `outs` or `params`."""
        return self.read(paths.LOCK, lambda _: self._lock[stage][entry])

    @cached_property
    def _lock(self) -> Any:
        return self.read(paths.LOCK, lambda path: read_yaml(path)["stages"])

    @cached_property
    def data_hash(self) -> str:
        """DVC's hash of the scans that ingest read. With later deliveries, a digest of all their hashes."""
        hashes = [dep["md5"] for dep in self.recorded("ingest", "deps")]
        folders = [each for each in hashes if each.endswith(".dir")]
        return folders[0] if len(folders) == 1 else digest(hashes)

    @cached_property
    def caveats(self) -> Caveats:
        leaky = bool((self.items["split"] == "by_image").any())
        made = self._lock.get("simulate", {"outs": []})
        simulated = any(out["md5"] == dep["md5"] for out in made["outs"] for dep in self.recorded("ingest", "deps"))
        return Caveats(leaky=leaky, subject_level=self.cohort.subject_level and not leaky, simulated=simulated)

    def sweep_inputs(self, cells: str = paths.CELLS, metric: str = "") -> SweepInputs:
        """For the cells in this folder, which choose their epoch by `metric`, or else by the one in the params."""
        plans = {}
        for part, (key, plan) in (
            (each.part, pair) for each in (self, *self.parts) for pair in each.plans.groupby(["plan", "fold"])
        ):
            if self.caveats.leaky:  # The published protocol takes every row for a person.
                scans = subjects = np.arange(len(plan)).astype(str)
            else:
                scans, subjects = (self.slices[name].to_numpy()[plan["first"]] for name in ("scan", "subject"))
            plans[str(key[0]), part, int(key[1])] = plan.assign(scan=scans, subject=subjects)
        digest_of = cache(lambda name: self.read(name, file_digest))
        return SweepInputs(
            self.root / paths.IMAGES,
            PreprocessConfig(**self.recorded("preprocess", "params")[paths.PARAMS]["preprocess"]),
            plans,
            self.classes,
            metric or self.params.sweep.metric,
            self.caveats.leaky,
            self.root / cells,
            lambda of: [REVISIONS["sweep"], *map(digest_of, [paths.IMAGES, *user_files(self.root, of)])],
            self.root,
            {each.part: marks_of(each.items[each.items["split"] != "test"]) for each in (self, *self.parts)},
        )


def covariates(items: pd.DataFrame) -> pd.DataFrame:
    """Those of the label table's other columns that have one value for each scan, indexed by scan."""
    scans = items.drop(columns=[*COLUMNS, "split", "fold"], errors="ignore").groupby(items["scan"])
    return scans.first().loc[:, scans.nunique().max() <= 1]
