"""The split stage: deal people into training, validation and test."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from neurosweep.cohort.manifest import people_by
from neurosweep.cohort.splitting.ledger import REMEDY
from neurosweep.cohort.splitting.split import split
from neurosweep.cohort.summaries import SplitSummary
from neurosweep.errors import UserError
from neurosweep.files import read, write_json
from neurosweep.frames import read_csv, write_csv
from neurosweep.progress import log
from neurosweep.workspace import paths
from neurosweep.workspace.outputs import Outputs


def run(outputs: Outputs) -> None:
    made = split(outputs.manifest, outputs.params.split, _ledger(outputs, outputs.root / paths.LEDGER))
    write_csv(made.ledger, outputs.root / paths.LEDGER)
    write_csv(made.table, outputs.root / paths.SPLITS)
    write_json(outputs.root / paths.SPLIT, SplitSummary(apart=made.unmeasured_classes, notes=made.notes))
    tested = f"Everybody is tested, in one of {outputs.params.split.parts} parts." if "part" in made.table else ""
    for note in [
        tested or f"People: {people_by('split', made.table)}.",
        *made.notes,
        *made.unmeasured_classes.values(),
    ]:
        log.info(note)


def _ledger(outputs: Outputs, file: Path) -> pd.DataFrame | None:
    """A ledger only grows, so one that is smaller than DVC recorded has lost rows."""
    size = 0
    with suppress(UserError):  # Before the first split there is no record.
        size = sum(out["size"] for out in outputs.recorded("split", "outs") if out["path"] == paths.LEDGER)
    if not file.exists():
        if size:
            log.warning(
                f"{paths.LEDGER} is gone, so everybody is dealt afresh. Earlier models may know the test people."
            )
        return None
    if file.stat().st_size < size:
        raise UserError(f"{file} is cut short. {REMEDY}")
    return read(file, read_csv, REMEDY)
