"""FreeSurfer: `<subject>/mri/*.mgz`, of which a few are the T1 and the others are derived from it."""

import re
from typing import Any

from neurosweep.imaging.sequences import MAP

_VOLUME = re.compile(r"(?:^|/)(?:([^/]+)/)?mri/((?:orig/|transforms/)?[^/]+)\.mg[zh]$", re.IGNORECASE)
_T1S = ["t1", "nu", "orig", "orig_nu", "rawavg", "orig/001", "norm", "brain"]
"""Best first: with the skull before without."""
_OTHERS = {"t2": "T2", "flair": "FLAIR"}


def recognise(path: str) -> dict[str, Any]:
    """The fields of an `Item` that a path gives, or none if it is not this source's."""
    if not (match := _VOLUME.search(path)):
        return {}
    folder, name = match[1] or "", match[2].lower()
    if folder.startswith("fsaverage"):
        return {"left_out": "template"}
    # The longitudinal stream writes <visit>.long.<subject>.
    visit, _, subject = folder.partition(".long.")
    found = {"visit": visit or "mri", "subject": subject or visit, "subject_from": "guess" if folder else ""}
    if name in _T1S:
        return found | {"sequence": "T1", "rank": 4 + _T1S.index(name)}
    return found | {"sequence": _OTHERS.get(name, MAP)}
