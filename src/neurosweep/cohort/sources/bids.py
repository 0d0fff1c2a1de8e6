"""BIDS: `sub-01/[ses-a/]<datatype>/sub-01_[ses-a_]<entities>_<suffix>.nii.gz`, with `participants.tsv`."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from neurosweep.cohort.item import ONLY_VISIT
from neurosweep.cohort.labels.tables import Row, Table, read_table, roles_of
from neurosweep.imaging.sequences import CT, MAP, MASK, words

_SUBJECT, _SESSION = words(r"sub-[a-z0-9]+"), words(r"ses-[a-z0-9]+")
_SUFFIX = re.compile(r"sub-[a-z0-9]+(?:_[a-z]+-[a-z0-9.+]+)*_([a-z0-9]+)\.(?:nii|nii\.gz)$", re.IGNORECASE)
_DATATYPES = {"func": "BOLD", "dwi": "DWI", "fmap": "fieldmap", "perf": "ASL", "pet": "PET", "ct": CT}
_SUFFIXES = {
    "T1": "t1w unit1",
    "T2": "t2w pdt2",
    "T2*": "t2starw t2star swi",
    "FLAIR": "flair",
    "PD": "pdw pd",
    "BOLD": "bold boldref sbref cbv",
    "DWI": "dwi dwiref",
    "ASL": "asl m0scan",
    "PET": "pet",
    "fieldmap": "epi magnitude magnitude1 magnitude2 phase1 phase2 phasediff fieldmap",
    CT: "ct",
    MASK: "mask defacemask dseg probseg",
    MAP: "angio inplanet1 inplanet2 mp2rage megre mese vfa irt1 mpm mts mtr minip gre xfm",
}


def recognise(path: str) -> dict[str, Any]:
    """The fields of an `Item` that a path gives, or none if it is not this source's."""
    if not (subject := _SUBJECT.search(path)):
        return {}
    found = {"dataset": "BIDS", "subject": subject[0]}
    *_, datatype, name = ["", *path.lower().split("/")]
    if session := _SESSION.search(path):
        found["visit"] = session[0]
    elif datatype == "anat":
        found["visit"] = ONLY_VISIT
    suffix = match[1] if (match := _SUFFIX.match(name)) else ""
    kind = next((kind for kind, suffixes in _SUFFIXES.items() if suffix in suffixes.split()), None)
    if sequence := _DATATYPES.get(datatype) or kind or (MAP if suffix.endswith("map") else None):
        found["sequence"] = sequence
    return found


def standardise(table: Table, beside: Collection[Path]) -> Table:
    """Join a table of participants with each one's table of sessions."""
    if table.roles.get("subject") != "participant_id" or "visit" in table.roles:
        return table
    sessions = {file.name.removesuffix("_sessions.tsv"): file for file in beside}
    rows = []
    for row in table.rows:
        file = sessions.get(table.get(row, "subject"))
        visits = read_table(file, keys=("visit",)).rows if file else [row]
        rows += [Row(visit.where, row.cells | {k: v for k, v in visit.cells.items() if v}) for visit in visits]
    table = replace(table, rows=rows)
    return replace(table, roles=table.roles | roles_of(table.columns))
