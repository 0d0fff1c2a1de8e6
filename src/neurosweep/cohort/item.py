"""What ingest knows about one slice file or volume."""

import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

ONLY_VISIT = "only"
"""The visit of a subject whose source says that there is just one."""


@dataclass(slots=True)
class Item:
    """A slice file or a volume. Each step of ingest fills in what it learns; "" is unknown."""

    path: str
    file: Path
    is_volume: bool = False
    description: str = ""
    sequence: str | None = None
    series_number: int = 0
    rank: int | None = None
    """Its source's own preference among the scans of a visit; the lowest is taken."""
    dataset: str = ""
    """The known source whose id its name holds."""
    image_id: str = ""
    subject: str = ""
    subject_from: Literal["", "table", "names", "guess"] = ""
    """`names` is a known pattern or a header, and `guess` a name that the pixels must bear out."""
    roster: str = ""
    """The number by which ADNI's and AIBL's tables know the subject."""
    visit: str = ""
    date: str = ""
    day: int | None = None
    """Days since the subject joined the study, where that stands in for the date."""
    label: str = ""
    shipped: str = ""
    shipped_fold: str = ""
    plane: str = ""
    position: float | None = None
    """Where a slice lies among those of its plane, in any unit."""
    order: str = ""
    augmented: bool = False
    source: int = 0
    digest: str = ""
    white: float = 0
    gain: float = 1
    level: float = 0
    sketch: str = ""
    scan: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    left_out: str = ""
    """The reason: a kind, then perhaps a colon and details."""

    @property
    def has_firm_id(self) -> bool:
        return self.subject_from in ("table", "names")


def kept(items: list[Item]) -> list[Item]:
    """The items that have not been left out."""
    return [item for item in items if not item.left_out]


def folded(text: str) -> str:
    """One form for spellings that differ in letter case, or in spaces, hyphens and underscores between words."""
    spaced = re.sub(r"(?:[\s_]|(?<=\w)-(?=\w))+", " ", unicodedata.normalize("NFKC", text).casefold())
    return re.sub(r"(?<!\d) | (?!\d)|\.$", "", spaced)
