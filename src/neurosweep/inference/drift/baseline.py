"""A site's own reference, for a scanner that simply differs from the study's. It holds for one model."""

from pathlib import Path

import numpy as np

from neurosweep.errors import UserError
from neurosweep.files import read, read_json, write_json
from neurosweep.inference.drift.reference import Reference, Table

FEWEST = 30


def record_baseline(state: Path, reference: Reference, scans: Table) -> int:
    count = len(next(iter(scans.values()), ()))
    if count < FEWEST:
        raise UserError(f"A baseline takes at least {FEWEST} scans, and there are {count}.")
    write_json(_file(state, reference), {name: values.tolist() for name, values in scans.items()})
    return count


def read_baseline(state: Path, reference: Reference) -> Table | None:
    if not (file := _file(state, reference)).exists():
        return None
    stored = read(file, read_json, "Delete it, and record the baseline again.")
    return {name: np.array(values, np.float32) for name, values in stored.items()}


def forget_baseline(state: Path, reference: Reference) -> None:
    _file(state, reference).unlink(missing_ok=True)


def _file(state: Path, reference: Reference) -> Path:
    return state / f"baseline-{reference.key}.json"
