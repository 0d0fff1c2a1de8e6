"""The `data` section of `params.yaml`."""

from typing import Any, Literal

from pydantic import Field, field_validator

from neurosweep.errors import UserError, closest
from neurosweep.imaging.sequences import NAMES
from neurosweep.settings import Section


def known_sequence(name: str | None) -> str | None:
    """A sequence's name in its usual spelling."""
    known = {known.upper(): known for known in NAMES}
    if name is not None and name.upper() not in known:
        raise UserError(f"unknown sequence {name!r}. {closest(name, NAMES)} Choose from {', '.join(NAMES)}.")
    return name and known[name.upper()]


class Source(Section):
    path: str = Field(description="A folder of scans")
    labels: str | None = Field(default=None, description="Its label table")


class Range(Section):
    min: float | None = Field(default=None, description="The lowest value that is kept")
    max: float | None = Field(default=None, description="The highest value that is kept")

    def holds(self, value: float) -> bool:
        return (self.min is None or value >= self.min) and (self.max is None or value <= self.max)


class DataConfig(Section):
    path: str = Field(default="data/raw", description="The folder of scans")
    labels: str | None = Field(
        default=None, description="A label table; else class folders, or a table found in the folder"
    )
    added: list[Source] = Field(
        default=[], description="Later deliveries, each a path and its labels; `add` appends here"
    )
    label_column: str | None = Field(
        default=None, description="The table's column of labels, where its name does not tell"
    )
    key_column: str | None = Field(
        default=None, description="The table's column that is matched with the scans, where two disagree"
    )
    class_folder: str | None = Field(
        default=None, description="The name of one class folder, where several levels could be the classes"
    )
    diagnoses: str | None = Field(
        default=None, description="A table of diagnoses by subject and date, to label each visit"
    )
    diagnosis_days: int = Field(
        default=183, ge=0, description="The most days between a scan and the diagnosis it takes"
    )
    sequence: str | None = Field(default="T1", description="The sequence to take from each visit; null takes any")
    prefer: str | None = Field(default=None, description="Of a visit's scans, take the one with this text in its path")
    merge: dict[str, list[str]] = Field(default={}, description="New classes from old ones, as {Impaired: [MCI, AD]}")
    drop: list[str] = Field(default=[], description="Classes to leave out")
    select: dict[str, list[str] | Range] = Field(
        default={}, description="Keep scans by table column, as {sex: [F], age: {min: 60, max: 75}}"
    )

    match: list[str] = Field(default=[], description="Keep people who match across classes in these, as [age, sex]")
    bins: dict[str, Range] | list[float] = Field(
        default={}, description="Classes from a numeric label, as {Impaired: {max: 23}, Normal: {min: 24}}, or its cuts"
    )
    order: list[str] | Literal["auto"] = Field(
        default=[], description="The classes from first stage to last; auto (new studies) knows the usual; [] is A to Z"
    )

    _check_sequence = field_validator("sequence")(known_sequence)

    @field_validator("select", mode="before")
    @classmethod
    def _lone_values(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {key: [value] if isinstance(value, str | int | float) else value for key, value in given.items()}

    def sources(self) -> list[Source]:
        return [Source(path=self.path, labels=self.labels), *self.added]

    def inputs(self) -> list[str]:
        """Every file and folder that ingest reads. A table inside a listed folder is not listed again."""
        folders = [source.path for source in self.sources()]
        tables = [table for table in (*(source.labels for source in self.sources()), self.diagnoses) if table]
        inside = tuple(folder.rstrip("/") + "/" for folder in folders)
        return list(dict.fromkeys(folders + [table for table in tables if not table.startswith(inside)]))
