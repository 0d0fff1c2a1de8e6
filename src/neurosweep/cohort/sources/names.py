"""What the name of a file or folder says, whatever its source: a split, a fold, a plane, a person, a diagnosis."""

import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache

from neurosweep.cohort.item import folded

PERSON = re.compile(r"(?<![a-z0-9])(?:subject|subj|sub|patient|participant)[ _-]?\d+", re.IGNORECASE)
_BATCH = re.compile(r"(t|batch|part|slices?|fold|set|disc|site|adni|oasis)[ _-]?\d|20[012]\d$|\d+x\d+$", re.IGNORECASE)
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("val", "valid", "validation", "dev"), "validation"
)
_FOLD = re.compile(r"(cv|k?fold|cvfold|split)\d+")
_AUGMENTED = re.compile(r"(?<![a-z0-9])(?:augment|aug(?![a-z]|[ _-](?:19|20)\d\d(?!\d))(?<!\d\d-aug))(?!\d)", re.I)
_PACKAGING = re.compile(r"(augmented|original)(\w*dataset\w*)?|disc\d+|oas\d\w*part\d|derivatives|sourcedata|rawdata")
_DIAGNOSIS = re.compile(r"dement|impair|(?<![a-z])(ad|cn|nc|hc|[elps]?mci|smc|controls?|normal|healthy)(?![a-z])", re.I)
_PLANE = re.compile(
    r"[ _.-]*(?<![a-z])(?:(?P<axial>ax|axi|axl|axials?|tra|transverse|transversal)|(?P<coronal>cor|coronals?)"
    r"|(?P<sagittal>sag|sa[rg]?git{1,2}als?))(?![a-z])",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def split_of(name: str) -> str:
    """train, validation or test if a folder's name means that, else nothing."""
    return _SPLITS.get(re.sub(r"(set|data|images)$", "", folded(name)), "")


@lru_cache(maxsize=4096)
def is_fold(name: str) -> bool:
    return bool(_FOLD.fullmatch(folded(name)))


def is_packaging(name: str) -> bool:
    """Whether a folder only says how the download was divided up."""
    return bool(split_of(name) or is_fold(name) or _PACKAGING.fullmatch(folded(name)))


def is_diagnosis(name: str) -> bool:
    """Not for a name that also counts, or that sets two diagnoses against each other."""
    return bool(_DIAGNOSIS.search(name)) and not re.search(r"\d\d|(?<![a-z])vs(?![a-z])", name, re.IGNORECASE)


@lru_cache(maxsize=4096)
def planes_in(name: str) -> tuple[str, ...]:
    return tuple(str(match.lastgroup) for match in _PLANE.finditer(name))


def plane_of(path: str) -> str:
    """That of the innermost folder that names one, else the last in the file's name, which may begin with a series'."""
    *folders, name = path.split("/")
    named = [planes for folder in folders if len(set(planes := planes_in(folder))) == 1] or [planes_in(name)]
    return "".join(named[-1][-1:])


def without_plane(name: str) -> str:
    return _PLANE.sub("", name).strip(" _-")


def guess_subject(parts: Sequence[str]) -> str:
    """From the path below a class folder: a name such as patient_12, or else a folder with a number in its name."""
    if match := PERSON.search("/".join(parts)):
        return match[0].lower()
    return parts[0] if len(parts) > 1 and re.search(r"\d", parts[0]) and not _BATCH.match(parts[0]) else ""


def augmented(paths: Sequence[str]) -> list[bool]:
    """Which paths say that they are augmented copies. A wrapper's name counts only if nothing below it tells."""
    start = len(posixpath.commonpath([posixpath.dirname(path) for path in paths] or [""]))
    below = [bool(_AUGMENTED.search(path, start)) for path in paths]
    return below if any(below) else [bool(_AUGMENTED.search(path)) for path in paths]
