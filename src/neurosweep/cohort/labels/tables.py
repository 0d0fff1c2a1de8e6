"""Reading a label table as people save it."""

import contextlib
import csv
import datetime
import itertools
import re
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from neurosweep.errors import UserError
from neurosweep.files import readable

# For each role, the headings that play it, best first. CDR comes before Group, which in OASIS-2 is not a stage.
_CDR = "cdr cdrglobal cdglobal cdrtot cdrglob"
ROLES = {
    "path": "path filepath imagepath imgpath relativepath file filename imagefile imagename image img",
    "scan": "imagedataid imageid imageuid mriid mrid scanid scan",
    "subject": "subject subjectid participantid participant ptid oasisid naccid patientid patient personid person "
    "subj sub oasissessionlabel adrcadrcclinicaldataid rid id",
    "label": f"label class diagnosis dx {_CDR} group researchgroup dxgroup stage category target",
    "visit": "sessionid session visit visitid viscode timepoint",
    "date": "acqdate scandate studydate examdate visdate visitdate diagnosisdate date",
    "day": "daystovisit",
    "split": "split subset partition",
    "plane": "plane",
    "position": "slice sliceindex slicenumber",
    "age": "age ageatscan ageatvisit ageyears naccmria naccage",
    "sex": "sex gender mf ptgender",
    "site": "site siteid center centre naccadc",
}
KEYS = ("path", "scan", "subject")
STAGES = {0: "NonDemented", 0.5: "VeryMildDemented", 1: "MildDemented", 2: "ModerateDemented", 3: "SevereDemented"}
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "-", "?", "."}
_TITLE_ROWS = 30
_MOST_COLUMNS = 500


@dataclass(frozen=True, eq=False)
class Row:
    where: str
    """The file and row number, for messages."""
    cells: dict[str, str]


@dataclass(frozen=True)
class Table:
    """A label table, with the role that each of its columns plays."""

    name: str
    rows: list[Row]
    roles: dict[str, str]
    """From a role to its column."""
    keys: dict[str, str]
    """From each column that can be matched with scans to its role, best first."""
    clinical: bool = False
    """Whether its rows are clinical visits, of which a scan takes the nearest."""
    month_first: bool = False
    """Whether its source writes the month first, which settles dates that could be read both ways."""

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row.cells))

    def get(self, row: Row, role: str) -> str:
        return row.cells.get(self.roles.get(role, ""), "")

    def subject(self, row: Row) -> str:
        return whole_id(self.get(row, "subject"))

    def date(self, row: Row) -> str:
        """In ISO form, or empty."""
        return self._dates.get(self.get(row, "date"), "")

    def label(self, row: Row) -> str:
        text = self.get(row, "label")
        if re.fullmatch(r"#.*[!?]|\d[.,]\d+E\+\d+", text, re.IGNORECASE):
            raise UserError(f"{row.where}: the label {text!r} is a spreadsheet error. Correct it, or leave it empty.")
        if not text or self.roles["label"].replace("_", "") not in _CDR.split():
            return label_text(text)
        if (score := number(text)) in (-1, -4, 99):  # ADNI's and NACC's codes for a missing value
            return ""
        if score is None or score not in STAGES:
            raise UserError(f"{row.where}: {text!r} is not a CDR. Write 0, 0.5, 1, 2 or 3, or leave the cell empty.")
        return STAGES[score]

    def with_column(self, role: str, column: str, value: Callable[[Row], str]) -> Self:
        """With a new or rewritten column that plays this role."""
        rows = [Row(row.where, row.cells | {column: value(row)}) for row in self.rows]
        keys = {column: role} | self.keys if role in KEYS else self.keys
        return replace(self, rows=rows, roles=self.roles | {role: column}, keys=keys)

    def recoded(self, column: str, meanings: Mapping[str, str]) -> Self:
        """With the codes in a column replaced by what they mean."""
        cells = ((row, label_text(row.cells.get(column, ""))) for row in self.rows)
        return replace(self, rows=[Row(row.where, row.cells | {column: meanings.get(c, c)}) for row, c in cells])

    def without_key(self, column: str) -> Self:
        return replace(self, keys={name: role for name, role in self.keys.items() if name != column})

    @cached_property
    def _dates(self) -> dict[str, str]:
        return dates(self)


def column_name(heading: str) -> str:
    """A heading in lower case, with underscores between its words."""
    return re.sub(r"[\W_]+", "_", heading.casefold()).strip("_")


def roles_of(columns: Iterable[str]) -> dict[str, str]:
    """For each role, the best column that plays it."""
    return {role: found[0] for role, found in _candidates(columns).items() if found}


def _candidates(columns: Iterable[str]) -> dict[str, list[str]]:
    plain = {column.replace("_", ""): column for column in columns}
    return {role: [plain[name] for name in names.split() if name in plain] for role, names in ROLES.items()}


def read_table(path: Path, keys: Sequence[str] = KEYS, needed: Collection[str] = (), key: str | None = None) -> Table:
    """Cells are trimmed text, under lower-case column names.

    The header is the first row with the column `key`, or with one that plays a role in `keys`. Of a very wide table,
    only the columns that are `needed` or could play a role are kept.
    """
    name = readable(path.name)
    try:
        for lines in _readings(path):
            for start, line in enumerate(itertools.islice(lines, _TITLE_ROWS), 1):
                header = [column_name(cell) for cell in line]
                if sum(map(bool, header)) > 1 and (key in header or roles_of(header).keys() & keys):
                    found = _candidates(header)
                    wanted = header if len(header) <= _MOST_COLUMNS else [*needed, *itertools.chain(*found.values())]
                    rows = _rows(name, header, set(wanted) - {""}, lines, start)
                    return Table(name, rows, roles_of(header), {c: role for role in KEYS for c in found[role]})
    except UnicodeDecodeError as error:
        raise UserError(f"{name} is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx.") from error
    except (OSError, KeyError, csv.Error, zipfile.BadZipFile) as error:
        raise UserError(f"{name} cannot be read as a CSV, TSV or .xlsx table: {error}") from error
    raise UserError(
        f"{name}: no header row was found. The table needs a column named path, subject, participant_id, ID or "
        "Image Data ID, and one such as label, diagnosis, group or CDR."
    )


def _readings(path: Path) -> Iterator[Iterator[list[str]]]:
    """The rows of each sheet of a workbook, or of a text file under each delimiter."""
    if zipfile.is_zipfile(path):
        import openpyxl

        with path.open("rb") as file:
            for sheet in openpyxl.load_workbook(file, data_only=True):
                yield ([_text(cell.value, cell.number_format) for cell in row] for row in sheet.iter_rows())
        return
    for delimiter in ",;\t|":
        with path.open(encoding="utf-8-sig", newline="") as text:
            yield csv.reader(text, delimiter=delimiter, skipinitialspace=True)


def _text(value: object, number_format: str) -> str:
    if isinstance(value, datetime.date):
        return f"{value:%Y-%m-%d}"
    if isinstance(value, int | float) and value == int(value):
        return str(int(value)).zfill(len(number_format) if set(number_format) == {"0"} else 0)
    return "" if value is None else str(value)


def _rows(name: str, header: list[str], wanted: set[str], lines: Iterator[list[str]], start: int) -> list[Row]:
    for column in roles_of(header).values():
        if header.count(column) > 1:
            raise UserError(f"{name}, row {start}: two columns are named {column!r}. Rename or remove one.")
    places = {column: place for place, column in enumerate(header) if column in wanted}
    rows = []
    for number, line in enumerate(lines, start + 1):
        if any(map(_cell, line[len(header) :])):
            raise UserError(
                f"{name}, row {number}: {len(line)} cells under {len(header)} headings. "
                "Put quotes around any value that holds the separator."
            )
        cells = {column: _cell(line[place]) if place < len(line) else "" for column, place in places.items()}
        if any(cells.values()) and any(column_name(cell) != column for column, cell in cells.items()):
            rows.append(Row(f"{name}, row {number}", cells))
    return rows


def _cell(text: str) -> str:
    return "" if text.strip().casefold() in _MISSING else text.strip()


def label_text(text: str) -> str:
    """A label as written, less what a spreadsheet adds to a number: a decimal comma, and zeros after the point."""
    return text.replace(",", ".").rstrip("0").rstrip(".") if re.fullmatch(r"-?\d+[.,](\d|\d?0+)", text) else text


def whole_id(text: str) -> str:
    """A data frame with a gap in it writes whole numbers as 410.0."""
    return re.sub(r"^(\d+)\.0$", r"\1", text)


def number(text: str) -> float | None:
    """A decimal with a point or a comma."""
    return float(text.replace(",", ".")) if re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d\d?)?", text) else None


def dates(table: Table) -> dict[str, str]:
    """From each spelling in the date column to its ISO form. The whole column must fit one order of day and month."""
    texts = {table.get(row, "date"): row.where for row in reversed(table.rows)}
    texts.pop("", None)
    readings = [{text: iso_date(text, day_first) for text in texts} for day_first in (False, True)]
    whole = [reading for reading in readings if all(reading.values())]
    if table.month_first or table.roles.get("date") == "acq_date":  # The LONI archive's heading
        whole = whole[:1]
    for text, where in texts.items():
        if len({reading[text] for reading in whole}) > 1:
            raise UserError(f"{where}: {text!r} could be day first or month first. Write dates as 2024-12-31.")
    if not whole:
        text = next(text for text, date in max(readings, key=lambda r: sum(map(bool, r.values()))).items() if not date)
        raise UserError(f"{texts[text]}: {text!r} is not a date like the others. Write dates as 2024-12-31.")
    return whole[0]


def iso_date(text: str, day_first: bool = False) -> str:
    """Empty for what is no date."""
    plain = re.sub(r"[\s,./-]+", "-", re.sub(r"[T ]+\d\d?:\d\d.*", "", text))
    order = "%d-%m" if day_first else "%m-%d"
    named = [f"{start}-{year}" for start in (order, "%d-%b", "%d-%B", "%b-%d", "%B-%d") for year in ("%Y", "%y")]
    for form in ("%Y-%m-%d", "%Y%m%d", *named):
        with contextlib.suppress(ValueError):
            return datetime.datetime.strptime(plain, form).date().isoformat()
    return ""
