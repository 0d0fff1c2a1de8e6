"""Predictions, the labels that arrive for them later, and the live accuracy that follows."""

import time
from collections import Counter

from pydantic import BaseModel, Field

from neurosweep.service.database import Database
from neurosweep.service.model import Answer, Model

KEPT = 1_000_000


class Accuracy(BaseModel):
    labelled: int
    accuracy: float
    balanced_accuracy: float = Field(description="The mean recall of the classes that have a label")


def remember(database: Database, model: Model, answer: Answer) -> None:
    """Store an answer, so that a label can be posted for it."""
    insert = "INSERT INTO predictions (id, time, model, lone, predicted) VALUES (?, ?, ?, ?, ?) RETURNING number"
    ((number,),) = database(insert, answer.id, time.time(), model.reference.key, answer.lone_slice, answer.label)
    if number > KEPT:
        database("DELETE FROM predictions WHERE number <= ?", number - KEPT)


def post_label(database: Database, prediction: str, label: str) -> bool:
    """Whether there is such a prediction. A second label replaces the first."""
    return bool(database("UPDATE predictions SET label = ? WHERE id = ? RETURNING 1", label, prediction))


def last_prediction(database: Database) -> float | None:
    """When the last answer was given, as Unix time."""
    return next((when for (when,) in database("SELECT time FROM predictions ORDER BY number DESC LIMIT 1")), None)


def live_accuracy(database: Database, model: Model) -> dict[str, Accuracy]:
    """Of this model's answers, per `scan` and per lone `slice`, where there are labels."""
    query = (
        "SELECT label, predicted = label, count(*) FROM predictions "
        "WHERE model = ? AND lone = ? AND label IS NOT NULL GROUP BY label, predicted"
    )
    found = {}
    for unit, lone in ("scan", False), ("slice", True):
        totals, hits = Counter[str](), Counter[str]()
        for label, right, count in database(query, model.reference.key, lone):
            totals[label] += count
            hits[label] += right * count
        if totals:
            recall = sum(hits[label] / totals[label] for label in totals) / len(totals)
            accuracy = hits.total() / totals.total()
            found[unit] = Accuracy(labelled=totals.total(), accuracy=accuracy, balanced_accuracy=recall)
    return found
