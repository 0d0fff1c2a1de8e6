"""Scoring a model on a cohort from outside its study."""

import logging
from pathlib import Path
from typing import Any

from neurosweep.cohort.ingest import open_cohort
from neurosweep.errors import UserError
from neurosweep.inference.bundle import Bundle
from neurosweep.pipeline import layout as at
from neurosweep.pipeline.data import Outputs, covariates
from neurosweep.pipeline.scoring import score_items, summaries, unseen

log = logging.getLogger(__name__)


def evaluate(study: Outputs, bundle: Bundle, data: Path, labels: Path | None, other_people: bool) -> dict[str, Any]:
    card = bundle.card
    with open_cohort(data, labels, study.params.data) as cohort:
        bundle.check_sequence(cohort.summary.sequence)
        items = cohort.manifest
        if unknown := sorted(set(items["label"]) - set(card.classes)):
            raise UserError(
                f"{data} has the classes {', '.join(unknown)}, but the model knows {', '.join(card.classes)}. "
                "Give a label table with the model's names."
            )
        new = unseen(items, bundle)
        if not other_people and cohort.summary.subjects_from != "pixels":
            new = new[~new["subject"].isin(_ids_seen(study, bundle))]
        seen = sorted(set(items["subject"]) - set(new["subject"]))
        advice = "They share an image or an id with its data. If the ids match by coincidence, use --other-people."
        if new.empty:
            raise UserError(f"The model was trained or chosen on all {len(seen)} people in {data}. {advice}")
        if seen:
            log.warning(f"{len(seen)} people are left out, since the model was trained or chosen on them. {advice}")
        scored = summaries(score_items(bundle, new, study.root), card.classes, covariates(new))
    level = cohort.summary.subject_level and card.subject_level
    return scored | {"seen_subjects": seen, "subject_level": level, "leaky": card.leaky}


def _ids_seen(study: Outputs, bundle: Bundle) -> set[str]:
    """A bundle holds no ids, but its study knows whose images it saw. This catches their other visits."""
    if not (study.root / at.MANIFEST).exists():
        return set()
    return set(study.manifest.loc[study.manifest["digest"].isin(bundle.seen), "subject"])
