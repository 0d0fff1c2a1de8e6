"""The report: one page that loads nothing from outside, and its figures and tables as files."""

import base64
import io
import re
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from PIL import Image

from neurosweep.evaluation.gate import verdict, works
from neurosweep.evaluation.metrics import LOWER_IS_BETTER, ORDERED_METRICS
from neurosweep.files import atomic, write_text
from neurosweep.frames import write_csv
from neurosweep.reporting import canvas, galleries, score_figures, sweep_figures, tables, wording
from neurosweep.reporting.findings import Findings
from neurosweep.reporting.grid_figure import heat_map

_LATEX = {letter: rf"\{letter}" for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "–": "--",
    "\n": " ",
    "\r": " ",
}


def write_report(findings: Findings, page: Path, folder: Path) -> None:
    """Write the page, and into `folder` each figure as PNG and the grid as CSV and LaTeX."""
    results, card, slices = findings.results, findings.bundle.card, findings.slices
    context = {
        "findings": findings,
        "results": results,
        "card": card,
        "scan": findings.summary["scan"],
        "gate": (gate := works(findings.test["scan"], findings.confounds)),
        "chance": verdict(gate[:2]),
        "census": _census(slices),
        "flagged": slices.loc[slices["flag"] != "", ["path", "flag"]].drop_duplicates().to_dict("records"),
        "marks": tables.marks(results),
        "tables": tables.paper_tables(results),
    }
    write_csv(tables.frame(results), folder / "grid.csv")
    write_text(folder / "grid.tex", _render("grid.tex", context))
    context["downloads"] = {name: _uri((folder / name).read_bytes(), "text/plain") for name in ("grid.csv", "grid.tex")}
    context |= {"figures": _figures(findings, folder)} | _galleries(findings, folder)
    write_text(page, _render("index.html", context))


def _figures(findings: Findings, folder: Path) -> dict[str, str]:
    results, scans, summary = findings.results, findings.test["scan"], findings.summary["scan"]
    with canvas.styled():
        figures = {
            "balance": sweep_figures.balance(findings.balancings[0]),
            "grid": heat_map(results),
            "effects": sweep_figures.effects(results),
            "learning": sweep_figures.learning_curves(results),
            "confusion": score_figures.confusion(summary),
            "roc": score_figures.roc(scans, summary),
            "reliability": score_figures.reliability(scans),
        }
        return {
            name: _uri(canvas.save(figure, folder / f"{name}.png"), "image/svg+xml")
            for name, figure in figures.items()
            if figure
        }


def _galleries(findings: Findings, folder: Path) -> dict[str, Any]:
    blends, mistakes = galleries.blends(findings), galleries.mistakes(findings)
    explained = galleries.explanations(findings)
    sheets = {"blends": blends, "mistakes": mistakes}
    for name, tiles in explained.tiles.items() if explained else ():
        # The class's number keeps apart two names that differ only in what a file name cannot hold.
        letters = re.findall("[A-Za-z0-9]+", name[:40])
        sheets["-".join(["explanation", str(findings.results.classes.index(name)), *letters])] = tiles
    for name, tiles in sheets.items():
        if tiles:
            with atomic(folder / f"{name}.png") as scratch:
                galleries.strip([tile.picture for tile in tiles]).save(scratch, compress_level=3)
    return {"blends": blends, "mistakes": mistakes, "explained": explained}


def _census(slices: pd.DataFrame) -> dict[str | None, dict[str, int]]:
    """Counts for each class and, under None, for all. A person whose label changes counts in both classes."""

    def counts(rows: pd.DataFrame) -> dict[str, int]:
        whole = {"people": rows["subject"].nunique(), "scans": rows["scan"].nunique(), "slices": len(rows)}
        parts = [part for part in ("train", "validation", "test") if (slices["split"] == part).any()]
        return whole | {f"{part} people": rows["subject"][rows["split"] == part].nunique() for part in parts}

    return {str(name): counts(rows) for name, rows in slices.groupby("label")} | {None: counts(slices)}


def _render(template: str, context: dict[str, Any]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("neurosweep.reporting"),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(METRICS=ORDERED_METRICS, LOWER_IS_BETTER=LOWER_IS_BETTER, zip=zip)
    environment.filters.update(
        number=wording.number,
        metric=wording.metric_name,
        jpeg=_jpeg,
        count="{:,}".format,
        sentence=lambda text: text[:1].upper() + text[1:],
        latex=lambda text: text.translate(str.maketrans(_LATEX)),
    )
    return environment.get_template(template).render(context)


def _jpeg(picture: Image.Image) -> str:
    picture.save(encoded := io.BytesIO(), "JPEG", quality=88)
    return _uri(encoded.getvalue(), "image/jpeg")


def _uri(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
