"""What paths say: subjects, visits, classes and a shipped split."""

import posixpath
import re
import unicodedata
from collections.abc import Collection, Sequence


def _token(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z0-9]){pattern}(?![0-9])", re.IGNORECASE)


_ADNI = _token(r"(\d{3}_S_\d{4,5})")
_OASIS = _token(r"(OAS[12]_\d{4}|OAS[34]\d{4})(?:_(MR\d+)|_MR_(d\d+))?")
_IXI = _token(r"(IXI\d{3})")
_BIDS = _token(r"(sub-[a-z0-9]+)")
_SESSION = _token(r"(ses-[a-z0-9]+)")
_PERSON = _token(r"((?:subject|subj|sub|patient|participant)[ _-]?\d+)")
_BATCH = re.compile(r"(t|batch|part|slices?|fold|set|disc|site|adni|oasis)[ _-]?\d|20[012]\d$|\d+x\d+$", re.IGNORECASE)
_IMAGE_ID = _token(r"I(\d+)")
_DATE = _token(r"(\d{4}-\d\d-\d\d)")

_MOST_NUMBERED_CLASSES = 6
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("val", "valid", "validation", "dev"), "validation"
)
_AUGMENTED = _token(r"(?:augment|aug(?![a-z]|[ _-](?:19|20)\d\d(?!\d))(?<!\d\d-aug))")
_PACKAGING = re.compile(r"(augmented|original)(\w*dataset\w*)?|disc\d+|oas\d\w*part\d|derivatives|sourcedata|rawdata")
_DIAGNOSIS = re.compile(r"dement|impair|(?<![a-z])(ad|cn|nc|hc|[elps]?mci|smc|controls?|normal|healthy)(?![a-z])", re.I)


def fold(text: str) -> str:
    """One form for spellings that differ in letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_]+|(?<=\w)-(?=\w)|\.$", "", unicodedata.normalize("NFKC", text).casefold())


def parse_name(path: str) -> dict[str, str]:
    """The fields of an item that its path gives."""
    fields = {}
    if match := _ADNI.search(path):
        fields = {"subject": match[1].upper(), "subject_from": "names"}
        if ids := _IMAGE_ID.findall(path):
            fields["image_id"] = ids[-1]
        if date := _DATE.search(path, match.end()):
            fields["date"] = fields["visit"] = date[1]
    elif match := _OASIS.search(path):
        visits = [visit for _, *both in _OASIS.findall(path) for visit in both if visit]
        fields = {"subject": match[1].upper(), "subject_from": "names", "visit": "".join(visits[:1]).upper()}
    elif match := _IXI.search(path):
        fields = {"subject": match[1].upper(), "subject_from": "names"}
    elif match := _BIDS.search(path):
        fields = {"subject": match[1], "subject_from": "names"}
        if "/anat/" in path:
            fields["visit"] = "only"
    if fields and (session := _SESSION.search(path)):
        fields["visit"] = session[1]
    return fields


def guess_subject(parts: Sequence[str]) -> str:
    """From the path below a class folder: a name such as patient_12, or else a folder with a number in its name."""
    if match := _PERSON.search("/".join(parts)):
        return match[1].lower()
    return parts[0] if len(parts) > 1 and re.search(r"\d", parts[0]) and not _BATCH.match(parts[0]) else ""


def split_of(name: str) -> str:
    return _SPLITS.get(re.sub(r"(set|data|images)$", "", fold(name)), "")


def augmented(paths: Sequence[str]) -> list[bool]:
    """Which paths say that they are augmented copies. A wrapper's name counts only if nothing below it tells."""
    start = len(posixpath.commonpath([posixpath.dirname(path) for path in paths] or [""]))
    below = [bool(_AUGMENTED.search(path, start)) for path in paths]
    return below if any(below) else [bool(_AUGMENTED.search(path)) for path in paths]


def class_folders(paths: Sequence[str], known: Collection[str] = ()) -> list[tuple[str, list[str]]]:
    """For each path, its class folder ("" for none) and the parts below that.

    Classes are at the first depth where most names are diagnoses or `known` classes, or else where names first differ.
    """
    rows = [path.split("/") for path in paths]
    plain = {name for name in {name for row in rows for name in row[:-1]} if not _is_packaging(name)}
    rows = [[name for name in row[:-1] if name in plain] + row[-1:] for row in rows]
    levels = []
    for depth in range(max(map(len, rows), default=1) - 1):
        names = {row[depth] for row in rows if depth < len(row) - 1}
        people = sum(bool(parse_name(name) or _PERSON.match(name)) for name in names)
        if 2 * people > len(names) or (len(names) > _MOST_NUMBERED_CLASSES and _numbered(names)):
            break
        levels.append(names)
    folded = {fold(name) for name in known}
    named = [i for i, names in enumerate(levels) if 2 * sum(_is_class(n, folded) for n in names) > len(names)]
    varied = [i for i, names in enumerate(levels) if len(set(map(fold, names))) > 1]
    choices = [i for i in named if i in varied] or varied[:1] or named[-1:]
    if named and varied and named[0] < varied[0] and varied[0] not in named and _numbered(levels[varied[0]]):
        choices = named  # a single class, with a folder for each person
    if not choices:
        return [("", row[len(levels) :] or row[-1:]) for row in rows]
    depth = choices[0]
    return [(row[depth].strip(), row[depth + 1 :]) if depth < len(row) - 1 else ("", row[-1:]) for row in rows]


def _is_packaging(name: str) -> bool:
    return bool(split_of(name) or _PACKAGING.fullmatch(fold(name)))


def _is_class(name: str, known: Collection[str]) -> bool:
    return fold(name) in known or bool(_DIAGNOSIS.search(name) and not _numbered([name]))


def _numbered(names: Collection[str]) -> bool:
    return all(re.search(r"\d\d", name) for name in names)
