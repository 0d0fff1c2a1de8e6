"""Scoring a model on a cohort from outside its study."""

from collections import Counter
from pathlib import Path
from typing import Any

from neurosweep.cohort.ingest import open_cohort
from neurosweep.errors import UserError
from neurosweep.inference.bundle import Bundle
from neurosweep.progress import log
from neurosweep.promotion.scoring import score_items, summaries, unseen
from neurosweep.workspace import paths
from neurosweep.workspace.outputs import Outputs, covariates


def evaluate(outputs: Outputs, bundle: Bundle, data: Path, labels: Path | None, other_people: bool) -> dict[str, Any]:
    """Scores per scan and per slice on the people whom the model has not seen."""
    card = bundle.card
    with open_cohort(data, labels, outputs.params.data) as cohort:
        if card.sequence and cohort.summary.sequence not in (None, card.sequence):
            raise UserError(f"{data} holds {cohort.summary.sequence} scans, but the model needs {card.sequence}.")
        items = cohort.manifest
        if unknown := sorted(set(items["label"]) - set(card.classes)):
            raise UserError(
                f"{data} has the classes {', '.join(unknown)}, but the model knows {', '.join(card.classes)}. "
                "Give a label table with the model's names."
            )
        new = unseen(items, bundle)
        if not other_people and cohort.summary.subjects_from != "pixels":
            new = new[~new["subject"].isin(_ids_seen(outputs, bundle))]
        seen = sorted(set(items["subject"]) - set(new["subject"]))
        advice = "They share an image or an id with its data. If the ids match by coincidence, use --other-people."
        if new.empty:
            raise UserError(f"The model was trained or chosen on all {len(seen)} people in {data}. {advice}")
        if seen:
            log.warning(f"{len(seen)} people are left out, since the model was trained or chosen on them. {advice}")
        scored, warnings = score_items(bundle, new, outputs.root)
    for warning, count in Counter(warning for own in warnings for warning in own).items():
        log.warning(f"{warning} ({count:,} of {len(warnings):,} scans) Do not trust these scores.")
    flags = card.flags | {"subject_level": cohort.summary.subject_level and card.subject_level}
    facts = {"seen_subjects": seen, "unlike_training": sum(map(bool, warnings))}
    return summaries(scored, card.classes, covariates(new)) | facts | flags


def _ids_seen(outputs: Outputs, bundle: Bundle) -> set[str]:
    """A bundle holds no ids, but its study knows whose images it saw. This catches their other visits."""
    if not (outputs.root / paths.MANIFEST).exists():
        return set()
    return set(outputs.items.loc[outputs.items["digest"].isin(bundle.seen), "subject"])
