"""Scoring a model on a cohort from outside its study."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from neurosweep.cohort.identity.exposure import marks_of, seen_subjects
from neurosweep.cohort.identity.subjects import shown_in
from neurosweep.cohort.ingest import open_cohort
from neurosweep.cohort.item import folded
from neurosweep.errors import UserError, closest
from neurosweep.evaluation.covariates import Confounds
from neurosweep.inference.bundle import Bundle
from neurosweep.progress import log
from neurosweep.promotion.scoring import score_items, summaries
from neurosweep.workspace import paths
from neurosweep.workspace.outputs import Outputs, covariates

_ADVICE = "They share an id or a head with its data. If the ids match by coincidence, use --other-people."


def evaluate(
    outputs: Outputs, bundle: Bundle, data: Path, labels: Path | None, other_people: bool, names: Mapping[str, str]
) -> dict[str, Any]:
    """Scores per scan and per slice on the people whom the model has not seen. `names` translates class names."""
    card = bundle.card
    with open_cohort(data, labels, outputs.params.data) as cohort:
        if card.sequence and cohort.summary.sequence not in (None, card.sequence):
            raise UserError(f"{data} holds {cohort.summary.sequence} scans, but the model needs {card.sequence}.")
        items = cohort.manifest.assign(label=_translated(cohort.manifest["label"], names, card.classes))
        seen, unchecked = _seen(outputs, bundle, items, not other_people and cohort.summary.subjects_from != "pixels")
        if (new := items[~items["subject"].isin(seen)]).empty:
            raise UserError(f"The model was trained or chosen on all {len(seen)} people in {data}. {_ADVICE}")
        if seen:
            log.warning(f"{len(seen)} people are left out, since the model was trained or chosen on them. {_ADVICE}")
        if unchecked:
            log.warning(f"The pixels could not show whether the model has seen these people: {unchecked}.")
        scored, warnings = score_items(bundle, new, outputs.root)
    for warning, count in Counter(warning for own in warnings for warning in own).items():
        log.warning(f"{warning} ({count:,} of {len(warnings):,} scans) Do not trust these scores.")
    flags = card.flags | {"subject_level": cohort.summary.subject_level and card.subject_level}
    facts = {"seen_subjects": sorted(seen), "unchecked": unchecked or None, "unlike_training": sum(map(bool, warnings))}
    return summaries(scored, card, covariates(new), Confounds.of(new)) | facts | flags


def _translated(labels: pd.Series, names: Mapping[str, str], classes: list[str]) -> pd.Series:
    found = {folded(label): label for label in labels.unique()}
    if old := next((old for old in names if folded(old) not in found), None):
        raise UserError(f"--map: the cohort has no class {old!r}. {closest(old, found.values())}")
    known, new = {folded(name): name for name in classes}, {folded(old): new for old, new in names.items()}
    meanings = {label: known.get(folded(new.get(key, label))) for key, label in found.items()}
    if unknown := sorted(new.get(folded(label), label) for label, meaning in meanings.items() if not meaning):
        raise UserError(
            f"The cohort has the classes {', '.join(unknown)}, but the model knows {', '.join(classes)}. "
            f"Translate them, as in --map '{unknown[0]}={classes[0]}'."
        )
    return labels.map(meanings)


def _seen(outputs: Outputs, bundle: Bundle, items: pd.DataFrame, by_id: bool) -> tuple[set[str], str]:
    """The people whom the model has seen, and why the pixels could not tell, if so.

    A bundle holds no ids or pixels, but its study knows whose images it saw.
    """
    seen = seen_subjects(items, bundle.seen)
    if not (outputs.root / paths.MANIFEST).exists():
        return seen, "the study has no manifest"
    own = outputs.items[outputs.items["subject"].isin(seen_subjects(outputs.items, bundle.seen))]
    seen |= set(items["subject"]) & set(own["subject"]) if by_id else set()
    files = [outputs.root / file for file in own["file"]]
    if not files or not all(file.exists() for file in files):
        return seen, "the study no longer has the scans that it was trained on"
    linked, unchecked = shown_in(list(items["file"]), files)
    if any(len(mark) == len(items["digest"].iloc[0]) for mark in bundle.seen - marks_of(own)):
        unchecked = unchecked or "it has also seen scans that are not in this study"
    return seen | set(items["subject"][linked]), unchecked
