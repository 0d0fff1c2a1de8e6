"""From trained cells to a calibrated bundle."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from neurosweep.cohort.splitting.config import SplitConfig
from neurosweep.evaluation import calibration
from neurosweep.files import digest
from neurosweep.inference.assemble import assemble
from neurosweep.inference.bundle import Bundle
from neurosweep.inference.card import Card, Member
from neurosweep.inference.drift.fitting import sample, write_reference
from neurosweep.sweep.cells import SweepInputs
from neurosweep.sweep.results import Cell
from neurosweep.workspace import paths
from neurosweep.workspace.outputs import Outputs


def make_bundle(outputs: Outputs, name: str, cells: Sequence[Cell], inputs: SweepInputs, out: Path) -> Bundle:
    """A bundle with each of the cells as a member, calibrated on their validation scans. It reads no params."""
    validation = inputs.out_of_fold(cells)
    prior = pd.concat(inputs.rows(cell, "train") for cell in cells).groupby("label")["cost"].sum().tolist()
    known = outputs.items[~outputs.items["split"].isin(["test", "unused"])]
    # The paper protocol validates and tests on resampled rows, so there the classes really are that even.
    prevalence = prior if inputs.leaky else known.groupby("label")["scan"].nunique().tolist()
    split = SplitConfig(**outputs.recorded("split", "params")[paths.PARAMS]["split"])
    card = Card(
        name=name,
        classes=inputs.classes,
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
        **outputs.caveats.flags,
    )
    bundle = assemble(card, [inputs.folder / cell.key for cell in cells], known["digest"], out)
    write_reference(bundle, *sample(bundle, outputs.slices, outputs.images, outputs.root))
    return bundle
