"""From trained cells to a calibrated bundle, with its predictions for the people who were held out."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from neurosweep.cohort.identity.exposure import marks_of
from neurosweep.cohort.splitting.config import SplitConfig
from neurosweep.evaluation import calibration
from neurosweep.evaluation.predictions import concatenate
from neurosweep.files import digest
from neurosweep.inference.assemble import assemble
from neurosweep.inference.bundle import Bundle
from neurosweep.inference.card import Card, Member
from neurosweep.inference.drift.fitting import sample, write_reference
from neurosweep.inference.held_out import write_held_out
from neurosweep.models.runtime import UNKNOWN
from neurosweep.promotion.testing import Tested, test
from neurosweep.sweep.cells import SweepInputs
from neurosweep.sweep.results import Cell
from neurosweep.workspace import paths
from neurosweep.workspace.outputs import Outputs


def make_bundle(
    outputs: Outputs, name: str, cells: Sequence[Cell], inputs: SweepInputs, out: Path
) -> tuple[Bundle, Tested]:
    """A bundle with each of the final cells as a member. It reads no params.

    The cells of each outer part make a model in the same way, whose predictions for that part stand for this one's.
    """
    final = [cell for cell in cells if cell.part is None]
    bundle = _assembled(outputs, name, final, inputs, out)
    if not outputs.parts:
        write_reference(bundle, *sample(bundle, outputs.slices, outputs.images, outputs.root))
        return bundle, test(bundle, outputs, inputs.rows(final[0], "test"))
    parts = []
    for part in outputs.parts:
        own = [cell for cell in cells if cell.part == part.part]
        with tempfile.TemporaryDirectory() as scratch:
            parts.append(test(_assembled(part, name, own, inputs, Path(scratch)), part, inputs.rows(own[0], "test")))
    scans, slices = (
        replace(concatenate([each.units[unit] for each in parts]), pooled=np.array(True)) for unit in ("scan", "slice")
    )
    tested = Tested(pd.concat(each.rows for each in parts), scans, slices, [each.scans for each in parts])
    write_held_out(out, tested.scans, outputs.items)
    write_reference(bundle, *sample(bundle, outputs.slices, outputs.images, outputs.root, slices), embedding=False)
    return bundle, tested


def _assembled(outputs: Outputs, name: str, cells: Sequence[Cell], inputs: SweepInputs, out: Path) -> Bundle:
    """Calibrated on the cells' validation scans."""
    validation = inputs.out_of_fold(cells)
    prior = pd.concat(inputs.rows(cell, "train") for cell in cells).groupby("label")["cost"].sum().tolist()
    known = outputs.items[~outputs.items["split"].isin(["test", "unused"])]
    # The paper protocol validates and tests on resampled rows, so there the classes really are that even.
    prevalence = prior if inputs.leaky else known.groupby("label", observed=False)["scan"].nunique().tolist()
    split = SplitConfig(**outputs.recorded("split", "params")[paths.PARAMS]["split"])
    seen = marks_of(known).union(*(inputs.inherited(cell.combination) for cell in cells))
    card = Card(
        name=name,
        classes=inputs.classes,
        ordered=outputs.cohort.ordered,
        apart=outputs.split["apart"],
        preprocess=cells[0].preprocess or inputs.preprocess,
        sequence=outputs.cohort.sequence,
        members=[
            Member(model=cell.combination.model.model_copy(update={"weights": None}), forest=cell.has_forest)
            for cell in cells
        ],
        calibration={
            "scan": calibration.fit(validation.by_scan(), prevalence, prior),
            "slice": calibration.fit(validation, prevalence, prior),
        },
        validated=all(each["passed"] or each["severity"] != "critical" for each in outputs.checks),
        versions={
            "data": outputs.data_hash,
            "code": outputs.results.params["code.version"],
            "test": digest(split.model_dump(exclude={"validation", "folds"})),
        },
        **outputs.caveats.flags | {"unknown_weights": UNKNOWN in seen},
    )
    return assemble(card, [inputs.folder / cell.key for cell in cells], seen, out)
