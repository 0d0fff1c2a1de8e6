"""The ingest stage: from the scans and their tables to a manifest."""

import pandas as pd

from neurosweep.cohort.ingest import ingest
from neurosweep.cohort.manifest import people_by
from neurosweep.files import write_json
from neurosweep.frames import write_csv
from neurosweep.progress import log
from neurosweep.workspace import paths
from neurosweep.workspace.outputs import Outputs


def run(outputs: Outputs) -> None:
    cohort = ingest(outputs.params.data, outputs.root)
    write_csv(rows := cohort.manifest, outputs.root / paths.MANIFEST)
    # Apart from the manifest, so that new labels do not have the images processed again.
    write_csv(rows[["file", "digest", "gain", "level"]], outputs.root / paths.FILES)
    write_json(outputs.root / paths.COHORT, cohort.summary.model_dump())
    rows = rows.assign(label=pd.Categorical(rows["label"], cohort.summary.classes))
    log.info(f"{len(rows):,} images of {rows['subject'].nunique():,} people: {people_by('label', rows)}.")
