"""The slices that the report shows: blends, explanations and mistakes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from neurosweep.cohort.balancing.blend import blend
from neurosweep.errors import UserError
from neurosweep.inference import explain
from neurosweep.progress import log
from neurosweep.reporting.findings import Findings

MOST_MISTAKES = 12
MOST_EXPLAINED = 4
# FLOPs for all explanations: further slices are added within the first, and past the second there are none.
FLOPS_WANTED, FLOPS_LIMIT = 3e10, 1e13
_PASSES = {"gradcam": 3, "occlusion": 122}
_SIDE = 224


@dataclass(frozen=True)
class Tile:
    """A picture in a gallery, and the facts for its caption."""

    picture: Image.Image
    facts: dict[str, Any]


@dataclass(frozen=True)
class Explanations:
    method: str
    tiles: dict[str, list[Tile]]


def blends(findings: Findings) -> list[Tile]:
    """For each class that the best combination's balancer added to, its most even blend between its two sources."""
    plans, slices = findings.plans, findings.slices
    rows = plans[(plans["plan"] == findings.balancings[0]["plan"]) & (plans["fold"] == 0) & (plans["weight"] > 0)]
    tiles = []
    for label, own in rows.groupby("label"):
        row = own.loc[[(own["weight"] - 0.5).abs().idxmin()]]
        ends = [row["first"].item(), row["second"].item()]
        pictures = [findings.images[ends[0]], _pixels(findings, row)[0], findings.images[ends[1]]]
        facts = {"label": findings.results.classes[label], "weight": row["weight"].item()}
        facts |= {"paths": list(slices["path"][ends]), "people": slices["subject"][ends].nunique()}
        first, second = (slices["subject"].to_numpy()[own[end]] for end in ("first", "second"))
        facts |= {"count": len(own), "alone": (first == second).mean()}
        tiles.append(Tile(strip([Image.fromarray(pixels) for pixels in pictures]), facts))
    return tiles


def explanations(findings: Findings) -> Explanations | None:
    """For each class, maps of the test slices of different people that the winner finds most typical of it."""
    bundle, results, classes = findings.bundle, findings.results, findings.results.classes
    costs = {row.name: row.flops or 1 for row in results.candidates}
    flops = sum(costs[cell.combination.name] for cell in results.cells_of(results.winner))
    rows = _test_slices(findings).sort_values("own", ascending=False, kind="stable")
    rows = rows[~findings.slices.iloc[rows["first"]].duplicated(["label", "subject"]).to_numpy()]
    for method in explain.methods(bundle):
        if (each := flops * _PASSES[method] * rows["label"].nunique()) > FLOPS_LIMIT:
            break
        count = int(np.clip(FLOPS_WANTED // each, 1, MOST_EXPLAINED))
        try:
            tiles = {classes[k]: _explained(findings, own[:count], k, method) for k, own in rows.groupby("label")}
            return Explanations(method, tiles)
        except UserError as error:
            log.info(error)
    return None


def mistakes(findings: Findings) -> list[Tile]:
    """The wrong test scans, that with the least probability for its label first, each by its most wrong slice."""
    scans, rows, classes = findings.test["scan"], _test_slices(findings), findings.results.classes
    predicted, own = scans.predicted, scans.log_probabilities[np.arange(len(scans)), scans.labels]
    order, tiles = np.argsort(own, kind="stable"), []
    for index in order[(predicted != scans.labels)[order]][:MOST_MISTAKES]:
        row = rows[rows["scan"] == scans.scans[index]].nsmallest(1, "own")
        facts = {"label": classes[scans.labels[index]], "predicted": classes[predicted[index]]}
        facts |= {"probability": scans.probabilities[index].max()} | _source(findings, row.iloc[0])
        tiles.append(Tile(strip([Image.fromarray(_pixels(findings, row)[0])]), facts))
    return tiles


def strip(pictures: list[Image.Image]) -> Image.Image:
    """Side by side, each scaled to one height."""
    width = round(pictures[0].width * _SIDE / pictures[0].height)
    sheet = Image.new(pictures[0].mode, ((width + 2) * len(pictures) - 2, _SIDE), "white")
    for place, picture in enumerate(pictures):
        sheet.paste(picture.resize((width, _SIDE)), ((width + 2) * place, 0))
    return sheet


def _explained(findings: Findings, rows: pd.DataFrame, target: int, method: str) -> list[Tile]:
    slices = _pixels(findings, rows)
    maps = explain.explain(findings.bundle, slices, target, method)
    return [
        Tile(
            strip([explain.overlay(pixels, heat)]),
            {"probability": np.exp(row["own"]), "blank": not heat.any()} | _source(findings, row),
        )
        for pixels, heat, (_, row) in zip(slices, maps, rows.iterrows(), strict=True)
    ]


def _test_slices(findings: Findings) -> pd.DataFrame:
    """The test rows, with the log-probability of each one's `own` label."""
    slices = findings.test["slice"]
    return findings.test_rows.assign(
        scan=slices.scans, own=slices.log_probabilities[np.arange(len(slices)), slices.labels]
    )


def _pixels(findings: Findings, rows: pd.DataFrame) -> np.ndarray:
    return blend(findings.images, rows).round().astype(np.uint8)


def _source(findings: Findings, row: pd.Series) -> dict[str, Any]:
    return {"path": findings.slices["path"][row["first"]], "blend": row["weight"] > 0}
