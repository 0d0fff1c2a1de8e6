"""Mirroring a study's files into MLflow. Files are the truth, so this can be repeated at any time."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from textwrap import shorten
from typing import Any

from neurosweep.cohort.summaries import CheckResult
from neurosweep.errors import UserError
from neurosweep.files import digest, read_json, write_json
from neurosweep.progress import log
from neurosweep.promotion.judging import register_bundle
from neurosweep.sweep.results import Cell, Results
from neurosweep.tracking.registry import Registry
from neurosweep.tracking.runs import OUTAGES, Mirror, Run, Status
from neurosweep.tracking.store import database, is_local
from neurosweep.workspace import paths
from neurosweep.workspace.freshness import mark_published
from neurosweep.workspace.outputs import Outputs


def publish(outputs: Outputs, *, model: bool = True) -> None:
    """The finished sweep and, with `model`, its winner's bundle, test scores and report."""
    results, name = outputs.results, outputs.params.tracking.name
    with _reachable():
        mirror = Mirror(outputs.root, name)
        ids = mirror.publish(*_runs(outputs, results, "FINISHED", tested=model), results.params["data.hash"])
        mirror.close_abandoned()
        if model:
            registry = Registry(outputs.root, name)
            cells = results.cells_of(results.winner)
            run_id = ids[cells[0].key if len(cells) == 1 else results.key]
            registry.challenge(register_bundle(outputs, registry, outputs.root / paths.BUNDLE, run_id), once=True)
            registry.mend()
            mark_published(outputs.root, name)


def close_abandoned(root: Path, name: str) -> None:
    """After an interruption. What cannot be done now is done by the next `publish`."""
    if database(root).exists() or not is_local(root):
        with suppress(*OUTAGES):
            Mirror(root, name).close_abandoned()


class LiveSweep:
    """Mirrors a sweep while it trains. An outage costs nothing but the delay."""

    def __init__(self, outputs: Outputs) -> None:
        self.outputs, self.away = outputs, False
        self.mirror: Mirror | None = None

    def publish(self, results: Results, status: Status) -> None:
        try:
            self.mirror = self.mirror or Mirror(self.outputs.root, self.outputs.params.tracking.name)
            self.mirror.publish(*_runs(self.outputs, results, status), results.params["data.hash"])
            self.away = False
        except OUTAGES as error:
            if not self.away:
                reason = shorten(str(error), 250)
                log.warning(f"MLflow cannot be reached. Training goes on, and the runs will catch up. ({reason})")
            self.mirror, self.away = None, True


def publish_failed_checks(outputs: Outputs, checks: list[CheckResult]) -> None:
    """A failed run that says which expectations stopped the study."""
    data = outputs.data_hash
    with tempfile.TemporaryDirectory() as scratch:
        write_json(file := Path(scratch, "checks.json"), checks)
        tags = {"mlflow.note.content": "\n\n".join(each["message"] for each in checks if not each["passed"])}
        run = Run(
            digest([checks, data]), "failed checks", "FAILED", {"data.hash": data}, tags, _counts(checks), (), [file]
        )
        try:
            Mirror(outputs.root, outputs.params.tracking.name).publish(run, [], data)
        except OUTAGES as error:
            log.warning(f"The checks could not be sent to MLflow: {error}")


def _runs(outputs: Outputs, results: Results, status: Status, *, tested: bool = False) -> tuple[Run, list[Run]]:
    tags = results.flags
    test = dict(_flat(outputs.read(paths.METRICS, read_json)["test"], "test")) if tested else {}
    shown = [outputs.root / name for name in (paths.REPORT, paths.FIGURES)] if tested else []
    reports = [paths.COHORT, paths.SPLIT, paths.BALANCE, paths.CHECKS, *([paths.EVALUATION] if tested else [])]
    winners = {cell.key for cell in results.cells_of(results.winner)}
    ranks = {key: rank for rank, row in enumerate(results.candidates, 1) if row.kind != "ensemble" for key in row.cells}
    rows = {row.name: row for row in results.candidates}
    common = {name: results.params[name] for name in ("data.hash", "code.version", "split.protocol", "preprocess.size")}

    def child(cell: Cell) -> Run:
        record, won = cell.record, cell.key in winners
        kept = (
            {f"best.{name}": value for name, value in cell.kept.items() if name.startswith("val.")}
            if record.best_epoch
            else {}
        )
        metrics = kept | {"best.epoch": record.best_epoch, "rank": ranks.get(cell.key)}
        if cell.part is None and (row := rows.get(cell.combination.name)):
            metrics |= dict(_flat(row.test or {}, "paper.test")) | {"parameters": row.parameters, "flops": row.flops}
        waiting = cell.status == "open" or (cell.status == "cut" and status == "RUNNING")
        return Run(
            key=cell.key,
            name="LEAKY " * results.leaky + cell.name,
            status=status if waiting else "FAILED" if cell.status in ("failed", "diverged") else "FINISHED",
            params=cell.combination.settings()
            | {"part": "final" if cell.part is None else cell.part, "fold": cell.fold, "seed": cell.seed}
            | common,
            tags=tags
            | {"state": cell.status, "at_chance": record.at_chance, "winner": won}
            | {"combination": cell.combination.model_dump_json(exclude_defaults=True)}
            | ({"mlflow.note.content": record.error} if record.error else {}),
            metrics=metrics | (test if won and len(winners) == 1 else {}),
            history=record.history,
            artifacts=shown[1:] if won else [],
        )

    sweep = Run(
        key=results.key,
        name="LEAKY " * results.leaky + f"sweep {results.key[:6]}",
        status=status,
        params=results.params | {f"grid.{name}": values for name, values in results.axes.items()},
        tags=tags | ({"winner": results.winner} if results.winner else {}),
        metrics=_counts(outputs.checks) | test,
        artifacts=[*(outputs.root / name for name in reports), *shown],
    )
    return sweep, [child(cell) for each in (results, *results.parts) for cell in each.cells]


def _counts(checks: list[CheckResult]) -> dict[str, float | None]:
    passed = sum(each["passed"] for each in checks)
    return {"checks.passed": passed, "checks.failed": len(checks) - passed}


def _flat(nested: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, float | None]]:
    for name, value in nested.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}.{name}")
        elif not isinstance(value, list):
            yield f"{prefix}.{name}", value


@contextmanager
def _reachable() -> Iterator[None]:
    try:
        yield
    except OUTAGES as error:
        raise UserError(f"MLflow failed: {error}\nNothing is lost: the next `neurosweep run` sends it again.") from None
