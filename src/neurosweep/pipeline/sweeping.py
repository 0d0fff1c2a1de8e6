"""The sweep stage: train the grid, show its progress, mirror it live, and keep the winner."""

import logging
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from neurosweep.errors import UserError
from neurosweep.files import digest, write_text
from neurosweep.pipeline import layout as at
from neurosweep.pipeline.data import Outputs
from neurosweep.pipeline.params import Params
from neurosweep.pipeline.provenance import code_version
from neurosweep.pipeline.publish import LiveSweep
from neurosweep.pipeline.versioning import data_hash
from neurosweep.progress import progress
from neurosweep.sweep.conclusion import conclude, model_costs
from neurosweep.sweep.grid import axes
from neurosweep.sweep.results import Results
from neurosweep.sweep.rounds import Rounds
from neurosweep.sweep.workers import Workers
from neurosweep.tracking.runs import Status
from neurosweep.training.record import FOREST, WEIGHTS, logits_file

log = logging.getLogger(__name__)
MIRROR_SECONDS = 10


def run_sweep(study: Outputs) -> Results:
    params, bench = study.params, study.bench()
    rounds = Rounds(params.combinations, params.sweep, bench)
    costs = model_costs(list(rounds.cells.values()), len(bench.classes), params.preprocess.size)
    settings = params.model_dump(mode="json", include={"preprocess", "split", "sweep"})
    described = {f"{section}.{key}": value for section, values in settings.items() for key, value in values.items()}
    described |= {"data.hash": data_hash(study.root), "code.version": code_version()}
    results = Results(
        key=digest([[(cell.key, cell.name) for cell in rounds.cells.values()], described]),
        metric=params.sweep.metric,
        classes=bench.classes,
        leaky=params.leaky,
        subject_level=study.report(at.COHORT)["subject_level"] and not params.leaky,
        axes=axes(params.grid),
        params=described,
        cells=[],
    )
    log.info(f"{_extent(params, len(rounds.cells))} to train. `neurosweep ui` shows the runs meanwhile.")
    with Workers(bench, params.resources) as workers, _following(study, results, rounds, workers):
        results.cells = rounds.run(workers)
        results = conclude(results, rounds, costs, study.items)
        _report_breakage(results)
        winners = {cell.key: cell for cell in workers.restore(results.cells_of(results.winner))}
    results.cells = [winners.get(cell.key, cell) for cell in results.cells]
    for key, cell in winners.items():
        (study.root / at.WINNER / key).mkdir(parents=True, exist_ok=True)
        for name in WEIGHTS, FOREST, logits_file(Path(), cell.record.best_epoch):
            if (bench.folder / key / name).exists():
                shutil.copyfile(bench.folder / key / name, study.root / at.WINNER / key / name)
    write_text(study.root / at.SWEEP, results.model_dump_json())
    return results


def _extent(params: Params, cells: int) -> str:
    """Such as: 45 cells (4 optimizer × 2 pooling × 5 folds, and the baseline)."""
    counts = [(name.partition(".")[2], len(values)) for name, values in axes(params.grid).items()]
    counts += [("folds", params.split.folds), ("seeds", len(params.sweep.seeds))]
    shape = " × ".join(f"{count} {name}" for name, count in counts if count > 1)
    detail = f" ({shape}{', and the baseline' * params.sweep.baseline})" if shape else ""
    return f"{cells} cell{'s' * (cells > 1)}{detail}"


def _report_breakage(results: Results) -> None:
    broken = [cell for cell in results.cells if cell.status in ("failed", "diverged")]
    for cell in broken:
        log.warning(f"{cell.name} {cell.status}. {cell.record.error}")
    if not any(row.status == "finished" and row.kind == "combination" for row in results.candidates):
        reason = broken[0].record.error or "Its loss is no longer a number; try a lower train.rate."
        raise UserError(f"No combination trained to the end. {broken[0].name}: {reason}")


@contextmanager
def _following(study: Outputs, results: Results, rounds: Rounds, workers: Workers) -> Iterator[None]:
    """Watch the cells' folders from two threads, so that a slow tracking server holds up nothing."""
    ended = threading.Event()
    ending: Status = "KILLED"

    def now() -> Results:
        cells = [workers.look(cell) for cell in list(rounds.cells.values())]
        return results.model_copy(
            update={"cells": [cell for cell in cells if cell.record.history or cell.record.error]}
        )

    def show() -> None:
        with progress(None, "Training", rounds.expected_epochs(), "epochs") as bar:
            while not ended.wait(1):
                done = sum(len(cell.record.history) for cell in now().cells)
                bar.total = max(bar.total, done)
                bar.update(max(done - bar.n, 0))

    def mirror() -> None:
        live = LiveSweep(study)
        while True:
            last = ended.is_set()
            live.publish(now(), ending if last else "RUNNING")
            if last:
                return
            ended.wait(MIRROR_SECONDS)

    threads = [threading.Thread(target=target, daemon=True) for target in (show, mirror)]
    for thread in threads:
        thread.start()
    try:
        yield
        ending = "FINISHED"
    except Exception:
        ending = "FAILED"
        raise
    finally:
        ended.set()
        for thread in threads:
            thread.join()
