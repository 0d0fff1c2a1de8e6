"""The known sources, as one reading of a path or of a table. A new source is a module and a line here."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from neurosweep.cohort.item import ONLY_VISIT
from neurosweep.cohort.labels.tables import Table
from neurosweep.cohort.sources import adni, aibl, bids, freesurfer, nacc, oasis
from neurosweep.imaging.sequences import words

_IXI = words(r"IXI\d{3}")


def recognise(path: str) -> dict[str, Any]:
    """The fields of an `Item` that a path or an id gives. A study's own ids outrank the layout that holds them."""
    ixi = {"dataset": "IXI", "subject": match[0].upper()} if (match := _IXI.search(path)) else {}
    study = adni.recognise(path) or oasis.recognise(path) or aibl.recognise(path) or nacc.recognise(path) or ixi
    found = freesurfer.recognise(path) | bids.recognise(path) | study
    if "dataset" not in found:
        return found
    if found.get("visit") == found["subject"]:  # FreeSurfer's folder names the subject and no visit.
        found["visit"] = ONLY_VISIT
    return found | {"subject_from": "names"}


def standardise(table: Table, beside: Collection[Path]) -> Table:
    """A table with its source's conventions resolved. `beside` are the other tables that came with the data."""
    table = aibl.standardise(bids.standardise(table, beside), beside)
    return nacc.standardise(oasis.standardise(adni.standardise(table)))
