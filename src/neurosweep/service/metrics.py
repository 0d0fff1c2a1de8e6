"""The Prometheus metrics. Their labels come from fixed sets and from the model, never from a request."""

from collections.abc import Callable, Iterator, Mapping
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily, Metric

from neurosweep.inference.drift.comparison import State
from neurosweep.service.follower import Reason
from neurosweep.service.model import Answer
from neurosweep.service.status import Status

SCORING = ("/predict", "/invocations", "/explain")
_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics:
    def __init__(self, status: Callable[[], Status], queue: int) -> None:
        disable_created_metrics()
        self.status, self.queue, self.queued = status, queue, 0
        self.registry = registry = CollectorRegistry()
        self.requests = Counter("neurosweep_requests", "Requests answered", ["route", "status"], registry=registry)
        self.seconds = Histogram(
            "neurosweep_request_seconds", "Time to a successful answer", ["route"], buckets=_BUCKETS, registry=registry
        )
        self.predictions = Counter("neurosweep_predictions", "Answers by class", ["label"], registry=registry)
        self.unlike = Counter("neurosweep_unlike_training", "Inputs unlike the training data", registry=registry)
        self.lone = Counter("neurosweep_lone_slices", "Inputs that the drift tests cannot use", registry=registry)
        self.state_errors = Counter("neurosweep_state_errors", "Failed uses of the state folder", registry=registry)
        # Prometheus cannot see a series rise from nothing, and at a quiet site the first error may be the only one.
        for route in SCORING:
            self.seconds.labels(route)
            for code in 200, 400, 413, 422, 500, 503:
                self.requests.labels(route, code)
        ProcessCollector(registry=registry)

    def count_request(self, path: str, status: int, seconds: float) -> None:
        self.requests.labels(path if path in SCORING else "other", status).inc()
        if path in SCORING and status == 200:
            self.seconds.labels(path).observe(seconds)

    def count_answer(self, answer: Answer, *, counted: bool) -> None:
        self.predictions.labels(answer.label).inc()
        self.unlike.inc(answer.unlike_training)
        self.lone.inc(not counted)

    def collect(self) -> Iterator[Metric]:
        status = self.status()
        for name in status.classes:
            self.predictions.labels(name)
        yield from self.registry.collect()
        yield _gauge("queue_depth", "Scoring requests under way", self.queued)
        yield _gauge("queue_limit", "The most that may be under way", self.queue)
        yield _gauge("last_prediction_timestamp_seconds", "When the last answer was given", status.last_prediction)
        yield _gauge("model_info", "The version that is serving", {status.model_version: 1}, "version")
        problems = {reason: reason == status.reload_problem for reason in get_args(Reason)}
        yield _gauge("reload_problem", "Why the server is not on its alias", problems, "reason")
        for name in "labelled", "accuracy", "balanced_accuracy":
            values = {unit: getattr(scores, name) for unit, scores in status.accuracy.items()}
            yield _gauge(f"live_{name}", "From the labels posted for this version", values, "unit")
        if drift := status.drift:
            states = {state: state == drift.state for state in get_args(State)}
            yield _gauge("drift_state", "The verdict on the latest scans", states, "state")
            yield _gauge("drift_window_scans", "The scans behind that verdict", drift.scans)
            yield _gauge("drift_effect", "From -1 (all below the reference) to 1 (all above)", drift.effects, "signal")
            moved = GaugeMetricFamily("neurosweep_drift_moved", "Signals that moved", labels=["signal", "direction"])
            for signal in drift.signals:
                moved.add_metric([signal.name, signal.direction], 1)
            yield moved


def _gauge(name: str, text: str, values: float | Mapping[str, float], label: str = "") -> GaugeMetricFamily:
    if not isinstance(values, Mapping):
        return GaugeMetricFamily(f"neurosweep_{name}", text, values)
    family = GaugeMetricFamily(f"neurosweep_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], float(value))
    return family
