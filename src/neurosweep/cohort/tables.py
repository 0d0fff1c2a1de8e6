"""Reading a label table as people save it."""

import contextlib
import csv
import datetime
import re
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from neurosweep.errors import UserError

# For each role, the headings that play it, best first. CDR comes before Group, which in OASIS-2 is not a stage.
ROLES = {
    "path": "path filepath imagepath imgpath relativepath file filename imagefile imagename image img",
    "scan": "imagedataid imageid imageuid mriid scanid scan",
    "subject": "subject subjectid participantid participant ptid patientid patient personid person subj sub id rid",
    "label": "label class diagnosis dx cdr cdrglobal cdglobal cdrtot group researchgroup dxgroup stage category target",
    "visit": "sessionid session visit visitid viscode timepoint",
    "date": "acqdate scandate studydate examdate visitdate diagnosisdate date",
    "split": "split subset partition",
    "age": "age ageatscan ageyears",
    "sex": "sex gender mf ptgender",
    "site": "site siteid center centre",
}
KEYS = ("path", "scan", "subject")
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "-", "?"}
_TITLE_ROWS = 30


@dataclass(frozen=True)
class Row:
    where: str
    """The file and row number, for messages."""
    cells: dict[str, str]


@dataclass(frozen=True)
class Table:
    name: str
    rows: list[Row]
    roles: dict[str, str]
    """From a role to its column."""

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row.cells))

    def get(self, row: Row, role: str) -> str:
        return row.cells.get(self.roles.get(role, ""), "")


def column_name(heading: str) -> str:
    return re.sub(r"[\W_]+", "_", heading.casefold()).strip("_")


def roles_of(columns: Iterable[str]) -> dict[str, str]:
    plain = {column.replace("_", ""): column for column in columns}
    found = {role: [plain[name] for name in names.split() if name in plain] for role, names in ROLES.items()}
    return {role: matches[0] for role, matches in found.items() if matches}


def read_table(path: Path, keys: Sequence[str] = KEYS) -> Table:
    """Cells are trimmed text, under lower-case column names. The header is the first row that names a key column."""
    for lines in _readings(path):
        for start, line in enumerate(lines[:_TITLE_ROWS]):
            header = [column_name(cell) for cell in line]
            if sum(map(bool, header)) > 1 and roles_of(header).keys() & keys:
                return Table(path.name, _rows(path.name, header, lines, start), roles_of(header))
    raise UserError(
        f"{path}: no header row was found. The table needs a column named path, subject, participant_id, ID or "
        "Image Data ID, and one such as label, diagnosis, group or CDR."
    )


def _readings(path: Path) -> Iterable[list[list[str]]]:
    """The rows of each sheet of a workbook, or of a text file under each delimiter."""
    try:
        if zipfile.is_zipfile(path):
            import openpyxl

            with path.open("rb") as file:
                for sheet in openpyxl.load_workbook(file, data_only=True):
                    yield [[_text(cell.value, cell.number_format) for cell in row] for row in sheet.iter_rows()]
            return
        for delimiter in ",;\t|":
            with path.open(encoding="utf-8-sig", newline="") as text:
                yield list(csv.reader(text, delimiter=delimiter, skipinitialspace=True))
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx.") from error
    except (OSError, KeyError, csv.Error, zipfile.BadZipFile) as error:
        raise UserError(f"{path} cannot be read as a CSV, TSV or .xlsx table: {error}") from error


def _text(value: object, number_format: str) -> str:
    if isinstance(value, datetime.date):
        return f"{value:%Y-%m-%d}"
    if isinstance(value, int | float) and value == int(value):
        return str(int(value)).zfill(len(number_format) if set(number_format) == {"0"} else 0)
    return "" if value is None else str(value)


def _rows(name: str, header: list[str], lines: Sequence[list[str]], start: int) -> list[Row]:
    for column in roles_of(header).values():
        if header.count(column) > 1:
            raise UserError(f"{name}, row {start + 1}: two columns are named {column!r}. Rename or remove one.")
    rows = []
    for number, line in enumerate(lines[start + 1 :], start + 2):
        cells = ["" if cell.strip().casefold() in _MISSING else cell.strip() for cell in line]
        if any(cells[len(header) :]):
            raise UserError(
                f"{name}, row {number}: {len(cells)} cells under {len(header)} headings. "
                "Put quotes around any value that holds the separator."
            )
        if any(cells) and [column_name(cell) for cell in line] != header:
            named = {column: cell for column, cell in zip(header, cells + [""] * len(header), strict=False) if column}
            rows.append(Row(f"{name}, row {number}", named))
    return rows


def number(text: str) -> float | None:
    """A decimal with a point or a comma."""
    return float(text.replace(",", ".")) if re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d\d?)?", text) else None


def dates(table: Table) -> dict[str, str]:
    """From each spelling in the date column to its ISO form. The whole column must fit one order of day and month."""
    texts = {table.get(row, "date"): row.where for row in reversed(table.rows)}
    texts.pop("", None)
    # ADNI's Acq Date is always month first.
    orders = [False] if table.roles.get("date") == "acq_date" else [False, True]
    readings = [{text: iso_date(text, day_first) for text in texts} for day_first in orders]
    whole = [reading for reading in readings if all(reading.values())]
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
