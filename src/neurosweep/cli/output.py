"""Results on standard output. Users' text is never read as markup."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from neurosweep.caveats import Caveats


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(
        *(Column(Text(name), overflow="fold") for name in columns), box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False
    )
    for row in rows:
        table.add_row(*(Text(number(cell) if cell is None or isinstance(cell, float) else str(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def number(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def print_caveats(caveats: "Caveats") -> None:
    for sentence in caveats.sentences:
        print(sentence)


def print_scores(summaries: Mapping[str, Any]) -> None:
    """The headline metrics per scan and per slice, with their 95% intervals."""

    def cell(summary: Mapping[str, Any], metric: str) -> str:
        interval = summary["intervals"][metric]
        return number(summary[metric]) + (f" ({interval[0]:.2f} to {interval[1]:.2f})" if interval else "")

    scan, metrics = summaries["scan"], {"balanced_accuracy": "balanced accuracy", "auc": "AUC", "accuracy": "accuracy"}
    metrics |= {"quadratic_kappa": "quadratic kappa"} if "quadratic_kappa" in scan else {}
    rows = [("scan", scan["rows"], scan), ("slice", summaries["slice"]["rows"], summaries["slice"])]
    rows[1:1] = [("scan, raw", scan["rows"], scan["raw"])] if "raw" in scan else []
    print_table(["per", "count", *metrics.values()], ([*row, *(cell(own, m) for m in metrics)] for *row, own in rows))
    if "raw" in scan:
        print(f"The classes differ in a covariate, so the scores are adjusted for {', '.join(scan['adjusted_for'])}.")
    if "parts" in scan:
        print(f"The outer parts' AUCs are {', '.join(number(part['auc']) for part in scan['parts'])}.")
