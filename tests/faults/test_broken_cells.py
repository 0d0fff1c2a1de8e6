import sys

import pytest

from neurosweep.errors import UserError
from neurosweep.stages.sweep import run as run_sweep
from neurosweep.sweep import workers as workers_module
from neurosweep.sweep.cache import has_weights
from neurosweep.sweep.config import ResourcesConfig
from neurosweep.sweep.rounds import Rounds
from neurosweep.sweep.workers import Workers
from neurosweep.training.record import CHECKPOINT, RECORD, WEIGHTS, Record
from neurosweep.workspace.params_file import change_params


@pytest.fixture
def rounds(moved, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(moved.root), *sys.path])
    monkeypatch.delitem(sys.modules, "sabotage", raising=False)

    def make(changes):
        change_params(moved.root / "params.yaml", changes)
        return Rounds(moved.params.combinations, moved.params.sweep, moved.outputs().sweep_inputs())

    return make


def test_in_a_wider_grid_only_new_cells_train_and_broken_ones_fail_alone(
    moved, rounds, monkeypatch, left_alone, caplog
):
    monkeypatch.setattr(workers_module, "ATTEMPTS", 2)
    broken = ["sabotage:raises", "sabotage:diverges", "sabotage:crashes"]
    grid = {"model.pooling": "max", "train.optimizer": ["adam", "adagrad", *broken, "sabotage:steady"]}
    inputs = rounds(grid | {"sweep.keep": 0.1, "resources.cores": 1, "resources.pack": 4}).inputs
    old = {path: path.stat().st_mtime_ns for path in inputs.folder.glob(f"*/{RECORD}")}
    results = run_sweep(moved.outputs())

    rows = {row.name: row for row in results.candidates}
    assert [rows[name].status for name in broken] == ["failed", "diverged", "failed"]
    assert "sabotage:raises failed. ArithmeticError: no more" in caplog.text
    assert "sabotage:crashes failed. Its worker died" in caplog.text
    assert results.winner not in (None, *broken)
    (steady,) = results.cells_of("sabotage:steady")
    assert [epoch.metrics for epoch in steady.record.history] == left_alone(inputs.job(steady), inputs.images)
    assert {path: path.stat().st_mtime_ns for path in old} == old
    assert len(list(inputs.folder.glob(f"*/{RECORD}"))) == len(old) + 2, "The next sweep is to retry the failed."


def test_a_full_disk_stops_the_sweep_and_keeps_what_was_saved(moved, rounds, monkeypatch, left_alone):
    monkeypatch.setattr(workers_module, "ATTEMPTS", 1)
    sweep = rounds({"model.pooling": "max", "train.optimizer": "sabotage:fills_the_disk", "sweep.baseline": False})
    (cell,) = (cell.model_copy(update={"budget": 5}) for cell in sweep.cells.values())
    folder = sweep.inputs.folder / cell.key
    with Workers(sweep.inputs, ResourcesConfig(cores=1, checkpoint_seconds=0)) as workers:
        (moved.root / "full").touch()
        with pytest.raises(UserError, match=r"no winner.*File too large"):
            workers.train([cell])
        assert Record.read(folder).history
        assert not [*folder.glob(".*"), *folder.glob(WEIGHTS)]
        (moved.root / "full").unlink()
        (cell,) = workers.train([cell])
    assert [e.metrics for e in cell.record.history] == left_alone(sweep.inputs.job(cell), sweep.inputs.images)


def test_the_cache_drops_the_worst_cells_first_and_never_the_leader(moved, rounds):
    sweep = rounds({"sweep.rounds": []})
    sweep.budgets = [3]
    folder = sweep.inputs.folder
    with Workers(sweep.inputs, ResourcesConfig()) as workers:
        cells = sorted(sweep.run(workers), key=lambda cell: -cell.kept["val.auc"])
    files = [folder / cell.key / name for cell in cells[:2] for name in (WEIGHTS, CHECKPOINT)]
    room = sum(file.stat().st_size for file in files if file.exists()) + 1

    with Workers(sweep.inputs, ResourcesConfig(cache_gb=room / 1e9)) as workers:
        sweep.run(workers)
    assert [(folder / cell.key / WEIGHTS).exists() for cell in cells] == [True, True, False, False, False]
    with Workers(sweep.inputs, ResourcesConfig(cache_gb=0)) as workers:
        sweep.run(workers)
    assert {path.parent.name for name in (WEIGHTS, CHECKPOINT) for path in folder.glob(f"*/{name}")} == {cells[0].key}
    assert not has_weights(folder, cells[1])


def test_other_pixels_share_no_cell_with_the_old(moved, rounds):
    before = set(rounds({}).cells)
    with (moved.root / "data/images.npy").open("rb+") as images:
        images.seek(-1, 2)
        images.write(b"\x7f")
    assert before == {cell.key for cell in moved.results().cells}
    assert not before & set(rounds({}).cells)
