"""Labelling each visit with the diagnosis made nearest to it."""

import datetime
import re
from collections import defaultdict

from neurosweep.cohort import tables
from neurosweep.cohort.items import Item
from neurosweep.cohort.labels import label_of
from neurosweep.errors import UserError

_ADNI_CODES = {"1": "CN", "2": "MCI", "3": "AD", "Dementia": "AD", "NL": "CN", "-1": "", "-4": ""}


def label_by_date(items: list[Item], table: tables.Table, most_days: int) -> None:
    """An item with no diagnosis within `most_days` is left out: its group at enrolment may no longer hold."""
    for role in ("subject", "date", "label"):
        if role not in table.roles:
            headings = ", ".join(tables.ROLES[role].split())
            raise UserError(f"{table.name} has no {role} column. Name it one of: {headings}.")
    days = tables.dates(table)
    by_roster = table.roles["subject"] == "rid"
    codes = _ADNI_CODES if table.roles["subject"] in ("ptid", "rid") else {}
    history: dict[str, dict[datetime.date, str]] = defaultdict(dict)
    for row in table.rows:
        label = label_of(table, row)
        if (label := codes.get(label, label)) and (day := days.get(table.get(row, "date"))):
            made = history[_key(table.get(row, "subject"), by_roster)]
            if made.setdefault(datetime.date.fromisoformat(day), label).casefold() != label.casefold():
                raise UserError(f"{row.where}: this subject has another diagnosis on {day}. Keep one of the two.")
    for item in items:
        if not tables.iso_date(item.date):
            item.left_out = "no label: the scan has no date to match a diagnosis with"
            continue
        scanned = datetime.date.fromisoformat(item.date)
        made = history.get(_key(item.subject, by_roster), {})
        gap, _, item.label = min(((abs((d - scanned).days), d, label) for d, label in made.items()), default=(0, 0, ""))
        if not made or gap > most_days:
            item.left_out = f"no label: no diagnosis within {most_days} days of the scan"


def _key(subject: str, by_roster: bool) -> str:
    """ADNI's roster id is the number that ends the subject's id."""
    return re.sub(r"^(sub-)?0*", "", (subject.rpartition("_")[2] if by_roster else subject).casefold())
