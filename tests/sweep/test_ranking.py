import pytest

from neurosweep.evaluation.metrics import METRICS
from neurosweep.sweep.config import SweepConfig
from neurosweep.sweep.grid import Combination
from neurosweep.sweep.ranking import candidate, ranked
from neurosweep.sweep.results import Cell
from neurosweep.training.record import Epoch, Record


def cell(name, aucs, state="open", loss=0.5):
    history = [
        Epoch(
            phase=0,
            best=auc > max(aucs[:index], default=0),
            time=0,
            seconds=1,
            metrics={f"val.{metric}": 0.5 for metric in METRICS} | {"val.auc": auc, "train.loss": loss},
        )
        for index, auc in enumerate(aucs)
    ]
    record = Record(state=state, history=history, chance_loss=1)
    return Cell(
        key=name, name=name, combination=Combination(name=name), fold=0, seed=0, budget=len(aucs), record=record
    )


def test_a_cut_cell_ranks_below_all_that_went_further():
    cells = [
        cell("broken", [0.99], "diverged"),
        cell("cut early", [0.95]),
        cell("cut late", [0.6, 0.9]),
        cell("second", [0.6, 0.7, 0.65], "finished"),
        cell("first", [0.5, 0.8, 0.6], "finished"),
    ]
    rows = ranked((candidate([each]) for each in cells), "auc")
    assert [row.name for row in rows] == ["first", "second", "cut late", "cut early", "broken"]
    assert rows[0].validation["auc"] == 0.8


def test_folds_are_averaged_and_one_broken_fold_voids_the_score():
    folds = [cell("a", [0.6], "finished"), cell("a", [0.9], "finished")]
    assert candidate(folds).validation["auc"] == pytest.approx(0.75)
    assert candidate([*folds, cell("a", [], "failed")]).validation == {}


def test_epochs_from_an_earlier_sweep_do_not_count_in_a_shorter_round():
    record = cell("a", [0.6, 0.5, 0.9], "finished").record.until(2)
    assert (record.state, record.best_epoch) == ("open", 1)


def test_halving_gives_the_better_half_the_full_budget(trained):
    rows = [row for row in trained.results().candidates if row.kind == "combination"]
    assert [(row.status, row.epochs) for row in rows] == [("finished", 8)] * 2 + [("cut", 3)] * 2
    early = {c.name: max(e.metrics["val.auc"] for e in c.record.history[:3]) for c in trained.results().cells}
    assert min(early[row.name] for row in rows[:2]) >= max(early[row.name] for row in rows[2:])


def test_both_baselines_are_on_the_leaderboard(trained):
    assert {row["kind"] for row in trained.leaderboard()} == {"combination", "baseline", "covariates"}


def test_rounds_are_sorted():
    assert SweepConfig(rounds=[4, 2, 4]).rounds == [2, 4]
