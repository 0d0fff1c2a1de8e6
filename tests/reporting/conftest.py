import shutil

import pytest

import neurosweep
from neurosweep.evaluation.metrics import METRICS
from neurosweep.sweep.grid import SECTIONS, axes, expand
from neurosweep.sweep.ranking import candidate, ranked
from neurosweep.sweep.results import Cell, Results
from neurosweep.training.record import Epoch, Record


@pytest.fixture(scope="session")
def planted():
    """Makes a sweep's results from a grid and `fate(combination) -> (state, each epoch's validation score)`."""

    def epoch(score):
        metrics = {f"val.{name}": score for name in METRICS} | {"val.loss": 1 - score, "train.loss": 1 - score}
        return Epoch(phase=0, best=True, time=0, seconds=1.5, metrics=metrics)

    def make(grid, fate):
        sections, cells = {section: grid.get(section, {}) for section in SECTIONS}, []
        for combination in expand(sections):
            state, scores = fate(combination)
            record = Record(state=state, chance_loss=0.7, history=list(map(epoch, scores)))
            name = combination.name
            cells.append(
                Cell(key=name, name=name, combination=combination, fold=0, seed=0, budget=len(scores), record=record)
            )
        rows = ranked(
            (candidate([cell]).model_copy(update={"parameters": 1234, "flops": 10**6}) for cell in cells), "auc"
        )
        return Results(
            key="planted",
            metric="auc",
            classes=["AD", "CN", "MCI"],
            leaky=False,
            axes=axes(sections),
            params={"split.folds": 1, "sweep.seeds": [0]},
            cells=cells,
            candidates=rows,
            winner=rows[0].name,
        )

    return make


@pytest.fixture(scope="session")
def findings(trained, tmp_path_factory):
    """What the evaluate stage hands to the report."""
    from neurosweep.stages import evaluate

    root = shutil.copytree(trained.root, tmp_path_factory.mktemp("report") / "study", symlinks=True)
    handed = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(evaluate, "write_report", lambda findings, *paths: handed.append(findings))
        evaluate.run(neurosweep.Study(root).outputs())
    return handed[0]
