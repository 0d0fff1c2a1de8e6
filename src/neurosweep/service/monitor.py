"""Testing the scans that arrive for drift, within a yearly budget of false alarms."""

import json
import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable

import numpy as np
from pydantic import BaseModel

from neurosweep.inference.drift.baseline import forget_baseline, read_baseline, record_baseline
from neurosweep.inference.drift.comparison import Comparison, compare
from neurosweep.inference.drift.reference import SLICES, Reference, Table, table
from neurosweep.progress import log
from neurosweep.service.config import ServeConfig
from neurosweep.service.database import Database

WINDOW, STEP, KEPT = 20, 10, 1000
SETTLE_SECONDS = 5
"""How long a scan that arrives slice by slice waits for more of them."""
_HOUR, _YEAR = 3600, 365 * 86400
# The budget accrues with time, up to a week's worth, and each look spends a share of what has accrued. However often
# the server looks, the levels of a year's looks then sum to the budget, plus the week that it starts with.
_SAVED_YEARS, _SPENT = 7 / 365, 0.25
_OPEN_SCANS = 10_000


class Watch(BaseModel):
    """The last look at one model's scans."""

    model: str
    time: float
    saved: float
    comparison: Comparison | None = None
    baseline: float | None = None
    """Tells one site baseline from another; None for the model's own reference."""


class Monitor:
    """Keeps the latest scans' signals, and tests them for drift."""

    def __init__(self, database: Database, config: ServeConfig, clock: Callable[[], float] = time.time) -> None:
        self.database, self.config, self.clock = database, config, clock
        # Scan ids can identify people, so they stay in memory, as hashes.
        self._open: OrderedDict[int, int] = OrderedDict()
        self._adding, self._looking = threading.Lock(), threading.RLock()

    def add(self, reference: Reference, signals: dict[str, float], scan_id: str | None) -> None:
        """A whole scan or, with `scan_id`, part of one. A scan that is sent again counts once."""
        key = hash((reference.key, scan_id))
        if not np.isfinite(list(signals.values())).all():
            return
        with self._adding:
            if scan_id and key in self._open:
                take = "DELETE FROM scans WHERE number = ? RETURNING signals"
                for (earlier,) in self.database(take, self._open.pop(key)):
                    signals = _joined(json.loads(earlier), signals)
            insert = "INSERT OR IGNORE INTO scans (model, due, signals) VALUES (?, ?, ?) RETURNING number"
            due = self.clock() + (SETTLE_SECONDS if scan_id else 0)
            added = self.database(insert, reference.key, due, json.dumps(signals))
            if scan_id and added:
                self._open[key] = added[0][0]
                if len(self._open) > _OPEN_SCANS:
                    self._open.popitem(last=False)

    def look(self, reference: Reference) -> Comparison:
        """The present state. It is tested anew after every `STEP` scans."""
        with self._looking:
            now, watch = self.clock(), self._watch(reference)
            baseline = read_baseline(self.config.state, reference)
            stamp = float(sum(values.sum() for values in baseline.values())) if baseline else None
            if stamp != watch.baseline:
                # Scans that a baseline was made from must not be tested against it.
                self.database("DELETE FROM scans WHERE model = ?", reference.key)
                watch = self._store(Watch(model=watch.model, time=now, saved=self._most_saved, baseline=stamp))
            count = "SELECT count(*), total(due > ?) FROM scans WHERE model = ? AND due <= ?"
            ((scans, fresh),) = self.database(count, watch.time, reference.key, now)
            against = baseline or reference.scans
            if scans < WINDOW:
                return Comparison(state="too_few_scans", scans=scans, reference_scans=len(against[SLICES]))
            if watch.comparison and fresh < STEP:
                return watch.comparison
            saved = min(watch.saved + self.config.false_alarms * max(now - watch.time, 0) / _YEAR, self._most_saved)
            comparison = self._test(reference, against, now, _SPENT * saved)
            if comparison.state != (watch.comparison and watch.comparison.state):
                log.log(logging.WARNING if comparison.drift else logging.INFO, " ".join(comparison.sentences))
            self._store(watch.model_copy(update={"time": now, "saved": (1 - _SPENT) * saved, "comparison": comparison}))
            self.database(
                "DELETE FROM scans WHERE number NOT IN (SELECT number FROM scans ORDER BY due DESC LIMIT ?)", KEPT
            )
            return comparison

    def has_baseline(self, reference: Reference) -> bool:
        return self._watch(reference).baseline is not None

    def record_baseline(self, reference: Reference, latest: int) -> None:
        with self._looking:
            record_baseline(self.config.state, reference, table(self._scans(reference, self.clock(), latest)[1]))

    def forget_baseline(self, reference: Reference) -> None:
        forget_baseline(self.config.state, reference)

    def _test(self, reference: Reference, against: Table, now: float, level: float) -> Comparison:
        """The latest scans show a sudden shift. At a busy site the last hour's show a slight one, at a low level."""
        times, scans = self._scans(reference, now, KEPT)
        sizes = sorted({WINDOW, max(sum(due > now - _HOUR for due in times), WINDOW)})
        results = [compare(against, table(scans[:size]), level / len(sizes)) for size in sizes]
        return max(results, key=lambda result: ["too_few_scans", "steady", "drift"].index(result.state))

    def _scans(self, reference: Reference, now: float, count: int) -> tuple[list[float], list[dict[str, float]]]:
        query = "SELECT due, signals FROM scans WHERE model = ? AND due <= ? ORDER BY due DESC, number DESC LIMIT ?"
        rows = self.database(query, reference.key, now, count)
        return [due for due, _ in rows], [json.loads(signals) for _, signals in rows]

    def _watch(self, reference: Reference) -> Watch:
        for (stored,) in self.database("SELECT status FROM watch"):
            if (watch := Watch.model_validate_json(stored)).model == reference.key:
                return watch
        self.database("DELETE FROM scans WHERE model != ?", reference.key)
        return self._store(Watch(model=reference.key, time=self.clock(), saved=self._most_saved))

    def _store(self, watch: Watch) -> Watch:
        self.database("REPLACE INTO watch VALUES (1, ?)", watch.model_dump_json())
        return watch

    @property
    def _most_saved(self) -> float:
        return min(self.config.false_alarms * _SAVED_YEARS, 1)


def _joined(first: dict[str, float], second: dict[str, float]) -> dict[str, float]:
    slices = first[SLICES] + second[SLICES]
    return {name: old + (second[name] - old) * second[SLICES] / slices for name, old in first.items()} | {
        SLICES: slices
    }
