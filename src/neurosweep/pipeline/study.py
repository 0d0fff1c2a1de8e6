"""A study, as the commands and Python programs use it. Each method loads only the libraries that it needs."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from neurosweep.errors import UserError, closest
from neurosweep.files import read_json
from neurosweep.pipeline import graph, versioning
from neurosweep.pipeline import layout as at
from neurosweep.pipeline.freshness import is_published
from neurosweep.pipeline.params import Params
from neurosweep.pipeline.params_file import Changes, change_params, read_params
from neurosweep.sweep.results import Results

if TYPE_CHECKING:
    from neurosweep.inference.bundle import Bundle
    from neurosweep.pipeline.data import Outputs
    from neurosweep.tracking.registry import Registry

Place = str | Path


class Study:
    def __init__(self, root: Place = ".") -> None:
        self.root = Path(root).resolve()
        if not (self.root / at.PARAMS).is_file():
            raise UserError(
                f"{self.root} has no {at.PARAMS}. Name a study with -C, or make one with `neurosweep init`."
            )
        _admit_user_code(self.root)

    @classmethod
    def init(
        cls,
        root: Place,
        data: Place | None = None,
        labels: Place | None = None,
        recipe: str = "sepconv",
        changes: Changes = (),
        *,
        diagnoses: Place | None = None,
        in_place: bool = False,
        git: bool = True,
    ) -> "Study":
        """Make a study of the scans in `data`, or of simulated ones."""
        from neurosweep.pipeline.creation import create

        root = Path(root).resolve()
        _admit_user_code(root)
        tables = {key: Path(table) for key, table in {"labels": labels, "diagnoses": diagnoses}.items() if table}
        create(root, Path(data) if data else None, tables, recipe, changes, in_place=in_place, git=git)
        return cls(root)

    @property
    def params(self) -> Params:
        return read_params(self.root / at.PARAMS)

    def add(self, data: Place, labels: Place | None = None) -> None:
        from neurosweep.pipeline.creation import add

        with self._exclusive():
            add(self.root, self.params, Path(data), Path(labels) if labels else None)
            graph.sync(self.root, self.params)

    def run(self, stage: str | None = None, changes: Changes = ()) -> list[str]:
        """Reproduce what is out of date, up to `stage` if one is named. Returns the stages that changed."""
        with self._exclusive():
            if changes:
                change_params(self.root / at.PARAMS, changes)
            params = self.params
            known = graph.sync(self.root, params)
            if stage and stage not in known:
                raise UserError(f"There is no stage {stage!r}. {closest(stage, known)} The stages: {', '.join(known)}.")
            try:
                changed = versioning.reproduce(self.root, stage)
            except (KeyboardInterrupt, versioning.Killed):
                from neurosweep.pipeline.publish import close_abandoned

                close_abandoned(self.root, params.tracking.name)
                raise
            whole = stage in (None, "register")
            if (whole or stage in ("sweep", "evaluate")) and not is_published(self.root, params.tracking.name):
                from neurosweep.pipeline.publish import publish

                publish(self.outputs(), model=whole)
        return changed

    def results(self) -> Results:
        if not (self.root / at.SWEEP).exists():
            raise UserError(f"No sweep has finished in {self.root}. `neurosweep run` does one.")
        return Results.read(self.root / at.SWEEP)

    def leaderboard(self) -> list[dict[str, Any]]:
        """The candidates, best first."""
        results = self.results()
        flags = {"leaky": results.leaky, "subject_level": results.subject_level}
        return [
            {"rank": rank, "winner": row.name == results.winner} | row.model_dump() | flags
            for rank, row in enumerate(results.candidates, 1)
        ]

    def evaluation(self) -> dict[str, Any]:
        """The winner's scores on the test subjects, with intervals and breakdowns."""
        return read_json(self.root / at.EVALUATION)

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
        from neurosweep.pipeline.promotion import register_run

        with self._exclusive():
            return register_run(self.outputs(), self.registry(), run).number

    def promote(self, model: str | int = "challenger", force: str | None = None) -> dict[str, Any]:
        """Make a version champion if it passes the gate, or if `force` gives a reason. Returns the gate's report."""
        from neurosweep.pipeline.promotion import promote

        return promote(self.outputs(), self.registry(), model, force)

    def rollback(self) -> int:
        """Restore the previous champion. Returns its version."""
        return self.registry().rollback().number

    def evaluate(
        self, data: Place, labels: Place | None = None, model: str | int = "champion", *, other_people: bool = False
    ) -> dict[str, Any]:
        """Score a model on another cohort. With `other_people`, an id that this study also has is a coincidence."""
        from neurosweep.pipeline.external import evaluate

        return evaluate(self.outputs(), self.model(model), Path(data), Path(labels) if labels else None, other_people)

    def drift(
        self, path: Place, model: str | int = "champion", figure: Place | None = None, *, record_baseline: bool = False
    ) -> dict[str, Any]:
        """Compare scans with a model's reference. With `record_baseline` they then take its place, also in `serve`."""
        from neurosweep.inference.drift.offline import check_drift
        from neurosweep.service.config import FOLDER

        drawn = Path(figure) if figure else None
        return check_drift(self.model(model), Path(path), self.root / FOLDER, drawn, record=record_baseline)

    def outputs(self) -> "Outputs":
        from neurosweep.pipeline.data import Outputs

        return Outputs(self.root, self.params)

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        try:
            with FileLock(self.root / at.STATE / "run.lock", timeout=0):
                yield
        except Timeout:
            raise UserError(f"Another run is under way in {self.root}. Wait for it to end.") from None


def load_model(
    source: Place = ".", model: str | int = "champion", prevalence: Mapping[str, float] | None = None
) -> "Bundle":
    """The model in a bundle's folder, or a study's registered model by alias or version number."""
    from neurosweep.inference.bundle import Bundle

    if (Path(source) / "bundle.json").exists():
        return Bundle(Path(source), prevalence=prevalence)
    return Study(source).model(model, prevalence)


def _admit_user_code(root: Path) -> None:
    """Let `module:callable` name a module in the study's folder. Ray and joblib hand the path on to their workers."""
    if str(root) not in sys.path:
        sys.path.append(str(root))
