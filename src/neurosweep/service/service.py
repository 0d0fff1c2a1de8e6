"""The running service: its model, its workers, and what it remembers."""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from joblib import cpu_count

from neurosweep.files import digest
from neurosweep.inference.bundle import Scan
from neurosweep.progress import log
from neurosweep.service import labels
from neurosweep.service.config import ServeConfig
from neurosweep.service.database import Database
from neurosweep.service.follower import Follower
from neurosweep.service.metrics import Metrics
from neurosweep.service.model import Answer, Model, Scored
from neurosweep.service.monitor import Monitor
from neurosweep.service.status import Status
from neurosweep.tracking.registry import Registry

POLL_SECONDS = 1
T = TypeVar("T")


class Service:
    """The state and the workers behind the HTTP routes."""

    def __init__(self, source: Registry | Path, alias: str, config: ServeConfig) -> None:
        self.config, self.follower = config, Follower(source, alias, config)
        # Servers on different aliases of one study each keep their own windows.
        followed = self.follower.model.version if isinstance(source, Path) else [source.name, alias]
        self.database = Database(config.state / f"{digest(followed)}.db")
        self.monitor, self.started = Monitor(self.database, config), time.time()
        self.metrics = Metrics(self.status, config.queue)
        self.scorers = ThreadPoolExecutor(config.workers or cpu_count(), "score")
        # A heat map takes far longer than an answer, so they wait in a line of their own.
        self.explainers = ThreadPoolExecutor(1, "explain")
        self._forgetful = False

    @contextmanager
    def running(self) -> Iterator[None]:
        stop = threading.Event()

        def repeat(task: Callable[[], object]) -> None:
            while not stop.wait(POLL_SECONDS):
                task()

        # Apart, so that a registry that hangs does not hold up the drift tests.
        threading.Thread(target=repeat, args=[self.follower.poll], daemon=True).start()
        (watcher := threading.Thread(target=repeat, args=[self._test_for_drift], daemon=True)).start()
        try:
            with self.scorers, self.explainers:
                yield
        finally:
            stop.set()
            watcher.join()
            self.database.close()

    async def offload(self, work: Callable[[], T], *, slow: bool = False) -> T:
        return await asyncio.get_running_loop().run_in_executor(self.explainers if slow else self.scorers, work)

    def predict(self, scans: Iterable[Scan], scan_id: str | None = None) -> list[Answer]:
        """All by one version. Nothing is recorded unless every scan is answered."""
        model = self.follower.model
        scored = [model.score(files, part=bool(scan_id)) for files in scans]
        for each in scored:
            self.metrics.count_answer(each.answer, counted=not each.answer.lone_slice or bool(scan_id))
            self._record(model, each, scan_id)
        return [each.answer for each in scored]

    def status(self) -> Status:
        model, problem = self.follower.model, self.follower.problem
        status = Status(
            model_version=model.version,
            alias=self.follower.alias if self.follower.registry else None,
            classes=model.bundle.card.classes,
            caveats=model.bundle.card.sentences,
            reload_problem=problem.reason if problem else None,
            last_prediction=self.started,
        )
        with self._remembering():
            status.drift = self.monitor.look(model.reference)
            status.site_baseline = self.monitor.has_baseline(model.reference)
            status.accuracy = labels.live_accuracy(self.database, model)
            status.last_prediction = labels.last_prediction(self.database) or self.started
        return status

    def _test_for_drift(self) -> None:
        with self._remembering():
            self.monitor.look(self.follower.model.reference)

    def _record(self, model: Model, scored: Scored, scan_id: str | None) -> None:
        with self._remembering():
            labels.remember(self.database, model, scored.answer)
            if scored.signals:
                self.monitor.add(model.reference, scored.signals, scan_id)
            self._forgetful = False

    @contextmanager
    def _remembering(self) -> Iterator[None]:
        """A full disk stops the monitoring, and must not stop the answers."""
        try:
            yield
        except (sqlite3.Error, OSError, ValueError) as error:
            self.metrics.state_errors.inc()
            if not self._forgetful:
                log.error(f"Drift and labels are not being recorded in {self.config.state}: {error}")
            self._forgetful = True
