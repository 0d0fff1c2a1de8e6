"""A study, as the commands and Python programs use it. Each method loads only the libraries that it needs."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from neurosweep.errors import UserError
from neurosweep.files import read_json
from neurosweep.runner import graph
from neurosweep.runner.run import run
from neurosweep.sweep.results import Results
from neurosweep.workspace import paths
from neurosweep.workspace.params import Params
from neurosweep.workspace.params_file import Changes, change_params, read_params

if TYPE_CHECKING:
    from neurosweep.inference.bundle import Bundle
    from neurosweep.tracking.registry import Registry
    from neurosweep.workspace.outputs import Outputs

Place = str | Path


class Study:
    """A folder with `params.yaml`. Each method does what the command of its name does."""

    def __init__(self, root: Place = ".") -> None:
        self.root = Path(root).resolve()
        if not (self.root / paths.PARAMS).is_file():
            raise UserError(
                f"{self.root} has no {paths.PARAMS}. Name a study with -C, or make one with `neurosweep init`."
            )
        _admit_user_code(self.root)

    @classmethod
    def init(
        cls,
        root: Place,
        data: Place | None = None,
        labels: Place | None = None,
        recipe: str | None = None,
        changes: Changes = (),
        *,
        diagnoses: Place | None = None,
        in_place: bool = False,
        git: bool = True,
    ) -> "Study":
        """Make a study of the scans in `data`, or of simulated ones."""
        from neurosweep.study.creation import create, default_recipe

        root = Path(root).resolve()
        _admit_user_code(root)
        tables = {key: Path(table) for key, table in {"labels": labels, "diagnoses": diagnoses}.items() if table}
        create(
            root, Path(data) if data else None, tables, recipe or default_recipe(), changes, in_place=in_place, git=git
        )
        return cls(root)

    @property
    def params(self) -> Params:
        return read_params(self.root / paths.PARAMS)

    def add(self, data: Place, labels: Place | None = None) -> None:
        """Copy a later delivery of scans into the study."""
        from neurosweep.study.creation import add

        with self._exclusive():
            add(self.root, self.params, Path(data), Path(labels) if labels else None)
            graph.sync(self.root, self.params)

    def run(self, stage: str | None = None, changes: Changes = ()) -> list[str]:
        """Reproduce what is out of date, up to `stage` if one is named. Returns the stages that changed."""
        with self._exclusive():
            if changes:
                change_params(self.root / paths.PARAMS, changes)
            return run(self.root, self.params, stage)

    def results(self) -> Results:
        """The last sweep's cells, ranking and effects."""
        return paths.read_output(self.root, paths.SWEEP, Results.read)

    def leaderboard(self) -> list[dict[str, Any]]:
        """The candidates, best first."""
        results = self.results()
        return [
            {"rank": rank, "winner": row.name == results.winner} | row.model_dump() | results.flags
            for rank, row in enumerate(results.candidates, 1)
        ]

    def evaluation(self) -> dict[str, Any]:
        """The winner's scores on the test subjects, with intervals and breakdowns."""
        return paths.read_output(self.root, paths.EVALUATION, read_json)

    def registry(self) -> "Registry":
        from neurosweep.tracking.registry import Registry

        return Registry(self.root, self.params.tracking.name)

    def model(self, model: str | int = "champion", prevalence: Mapping[str, float] | None = None) -> "Bundle":
        """The registered model with this alias or version number."""
        from neurosweep.inference.bundle import Bundle

        registry = self.registry()
        version = registry.resolve(model)
        if model == "champion" and version.refusal:
            raise UserError(f"The champion alias is on version {version.number}, but {version.refusal}. Roll it back.")
        return Bundle(registry.folder(version), prevalence=prevalence)

    def register(self, run: str) -> int:
        """Make the cell behind an MLflow run the challenger. Returns its version."""
        from neurosweep.promotion.judging import register_run

        with self._exclusive():
            return register_run(self.outputs(), self.registry(), run).number

    def promote(self, model: str | int = "challenger", force: str | None = None) -> dict[str, Any]:
        """Make a version champion if it passes the gate, or if `force` gives a reason. Returns the gate's report."""
        from neurosweep.promotion.judging import promote

        return promote(self.outputs(), self.registry(), model, force).model_dump()

    def rollback(self) -> int:
        """Restore the previous champion. Returns its version."""
        return self.registry().rollback().number

    def evaluate(
        self,
        data: Place,
        labels: Place | None = None,
        model: str | int = "champion",
        *,
        other_people: bool = False,
        names: Mapping[str, str] | None = None,
    ) -> dict[str, Any]:
        """Score a model on another cohort. With `other_people`, an id that this study also has is a coincidence.

        `names` translates the cohort's class names into the model's.
        """
        from neurosweep.promotion.external import evaluate

        return evaluate(
            self.outputs(), self.model(model), Path(data), Path(labels) if labels else None, other_people, names or {}
        )

    def drift(
        self, path: Place, model: str | int = "champion", figure: Place | None = None, *, record_baseline: bool = False
    ) -> dict[str, Any]:
        """Compare scans with a model's reference. With `record_baseline` they then take its place, also in `serve`."""
        from neurosweep.inference.drift.offline import check_drift
        from neurosweep.service.config import serving_folder

        drawn = Path(figure) if figure else None
        return check_drift(self.model(model), Path(path), serving_folder(self.root), drawn, record=record_baseline)

    def outputs(self) -> "Outputs":
        from neurosweep.workspace.outputs import Outputs

        return Outputs(self.root, self.params)

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        try:
            with FileLock(self.root / paths.STATE / "run.lock", timeout=0):
                yield
        except Timeout:
            raise UserError(f"Another run is under way in {self.root}. Wait for it to end.") from None


def load_model(
    source: Place = ".", model: str | int = "champion", prevalence: Mapping[str, float] | None = None
) -> "Bundle":
    """The model in a bundle's folder, or a study's registered model by alias or version number."""
    from neurosweep.inference.bundle import Bundle

    if any((Path(source) / name).exists() for name in ("bundle.json", "seen.json")):
        return Bundle(Path(source), prevalence=prevalence)
    return Study(source).model(model, prevalence)


def _admit_user_code(root: Path) -> None:
    """Let `module:callable` name a module in the study's folder. Ray and joblib hand the path on to their workers."""
    if str(root) not in sys.path:
        sys.path.append(str(root))
