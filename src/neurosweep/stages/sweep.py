"""The sweep stage: train the grid, show its progress, mirror it live, and keep the winner."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

from neurosweep.cohort.identity.exposure import seen_subjects
from neurosweep.errors import UserError
from neurosweep.files import digest, write_text
from neurosweep.models.cost import try_models
from neurosweep.models.runtime import UNKNOWN, copy_weights
from neurosweep.progress import log, progress
from neurosweep.promotion.mirroring import LiveSweep
from neurosweep.sweep.cells import SweepInputs
from neurosweep.sweep.conclusion import conclude
from neurosweep.sweep.grid import axes
from neurosweep.sweep.results import Results
from neurosweep.sweep.rounds import Rounds
from neurosweep.sweep.workers import Workers
from neurosweep.tracking.runs import Status
from neurosweep.training.record import FOREST, WEIGHTS, Record, logits_file
from neurosweep.workspace import paths
from neurosweep.workspace.outputs import Outputs
from neurosweep.workspace.params import Params
from neurosweep.workspace.stamps import code_version

MIRROR_SECONDS = 10


def run(outputs: Outputs) -> Results:
    params, inputs = outputs.params, outputs.sweep_inputs()
    rounds = Rounds(params.combinations, params.sweep, inputs)
    models = [cell.combination.model for cell in rounds.cells.values()]
    costs, errors = try_models(models, len(inputs.classes), inputs.preprocess.size)
    _check_exposure(outputs, inputs)
    settings = params.model_dump(mode="json", include={"preprocess", "split", "sweep"})
    described = {f"{section}.{key}": value for section, values in settings.items() for key, value in values.items()}
    described |= {"data.hash": outputs.data_hash, "code.version": code_version()}
    results = Results(
        key=digest([[(cell.key, cell.name) for cell in rounds.cells.values()], described]),
        metric=params.sweep.metric,
        classes=inputs.classes,
        axes=axes(params.grid),
        params=described,
        cells=[],
        **outputs.caveats.flags,
    )
    log.info(f"{_extent(params, len(rounds.cells))} to train. `neurosweep ui` shows the runs meanwhile.")
    with Workers(inputs, params.resources) as workers, _following(outputs, results, rounds, workers):
        for cell in rounds.cells.values():
            if error := errors.get(cell.combination.model):
                workers.reported[cell.key] = Record(state="failed", error=error)
        results = results.with_cells(cells := rounds.run(workers))
        results.parts = [
            conclude(own, rounds, costs, o.items) for own, o in zip(results.parts, outputs.parts, strict=True)
        ]
        results = conclude(results, rounds, costs, outputs.items)
        for each in results, *results.parts:
            _report_breakage(each)
        winners = {cell.key: cell for cell in workers.restore(results.winning_cells)}
    results = results.with_cells([winners.get(cell.key, cell) for cell in cells])
    results.unknown_weights = any(UNKNOWN in inputs.inherited(cell.combination) for cell in winners.values())
    for key, cell in winners.items():
        kept, folder = outputs.root / paths.WINNER / key, inputs.folder / key
        copy_weights(folder / WEIGHTS, kept / WEIGHTS, inputs.job(cell).seen.split())
        for name in logits_file(folder, cell.record.best_epoch).name, *[FOREST] * cell.has_forest:
            shutil.copyfile(folder / name, kept / name)
    write_text(outputs.root / paths.SWEEP, results.model_dump_json())
    (winner,) = (row for row in results.candidates if row.name == results.winner)
    log.info(f"{winner.name} wins, with validation {results.metric} {winner.validation[results.metric]:.3f}.")
    return results


def _check_exposure(outputs: Outputs, inputs: SweepInputs) -> None:
    """People whom the starting weights have seen cannot test the winner, so enough others must be left."""
    items = pd.concat(each.items[each.items["split"] == "test"] for each in outputs.parts or [outputs])
    for weights, combination in {each.model.weights: each for each in outputs.params.combinations}.items():
        if not inputs.leaky and (seen := seen_subjects(items, inputs.inherited(combination))):
            found = f"{weights} has seen {len(seen)} of the {items['subject'].nunique()} test people"
            if items.loc[~items["subject"].isin(seen), "label"].nunique() < 2:
                raise UserError(
                    f"{found}, which leaves too few. Use the split settings of the study that it came from."
                )
            log.warning(f"{found}. They will not test a model that starts from it, and its validation scores flatter.")


def _extent(params: Params, cells: int) -> str:
    """Such as: 45 cells (4 optimizer × 2 pooling × 5 folds, and the baseline)."""
    counts = [(name.partition(".")[2], len(values)) for name, values in axes(params.grid).items()]
    counts += [("folds", params.split.folds), ("seeds", len(params.sweep.seeds))]
    counts += [("selections", params.split.parts + 1)] * (params.split.test_part == "all")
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
def _following(outputs: Outputs, results: Results, rounds: Rounds, workers: Workers) -> Iterator[None]:
    """Watch the cells' folders from two threads, so that a slow tracking server holds up nothing."""
    ended = threading.Event()
    ending: Status = "KILLED"

    def now() -> Results:
        cells = [workers.refresh(cell) for cell in list(rounds.cells.values())]
        return results.with_cells([cell for cell in cells if cell.record.history or cell.record.error])

    def show() -> None:
        with progress(None, "Training", rounds.expected_epochs(), "epochs") as bar:
            while not ended.wait(1):
                done = sum(len(cell.record.history) for cell in map(workers.refresh, list(rounds.cells.values())))
                bar.total = max(bar.total, done)
                bar.update(max(done - bar.n, 0))

    def mirror() -> None:
        live = LiveSweep(outputs)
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
