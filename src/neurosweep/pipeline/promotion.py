"""Registering bundles, and putting them before the gate."""

import logging
import re
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from neurosweep.errors import UserError
from neurosweep.inference.bundle import Bundle, bundle_digest
from neurosweep.inference.card import Card
from neurosweep.pipeline import layout as at
from neurosweep.pipeline.data import Outputs
from neurosweep.pipeline.scoring import score_items, unseen
from neurosweep.tracking.gate import Finding, beats_chance, holds_against, verdict
from neurosweep.tracking.registry import Registry, Version

log = logging.getLogger(__name__)


def register_bundle(study: Outputs, registry: Registry, folder: Path, run_id: str) -> Version:
    """Register and judge a bundle, once. The first model to pass the gate becomes champion."""
    card = Card.read(folder)
    tags = card.model_dump(include={"name", "leaky", "subject_level", "simulated"}) | card.versions
    version = registry.register(folder, run_id, tags | {"bundle": bundle_digest(folder)})
    if "gate" not in version.tags:
        report = judge(study, registry, version)
        log.info(f"Version {version.number} of {registry.name} is registered. Gate: {report['verdict']}.")
        for finding in report["findings"]:
            log.info(finding["sentence"])
        version = registry.resolve(version.number)
    if not version.refusal and not registry.find("champion"):
        registry.crown(version)
        log.info(f"There was no champion, so version {version.number} takes that place.")
    return version


def judge(study: Outputs, registry: Registry, version: Version) -> dict[str, Any]:
    """The gate's verdict against today's champion, which is also stored on the version."""
    champion = registry.find("champion")
    rival = Bundle(registry.folder(champion)) if champion and champion.number != version.number else None
    findings = _findings(study, Bundle(registry.folder(version)), rival)
    # A champion, present or past, keeps the verdict that admitted it, so that a rollback to it is served.
    if version.number not in registry.champions():
        registry.tag(version, gate_findings=" ".join(each.sentence for each in findings), gate=verdict(findings))
    return {
        "version": version.number,
        "champion": champion and champion.number,
        "verdict": verdict(findings),
        "findings": [asdict(finding) for finding in findings],
        "test_uses": sum(each.tags.get("test") == version.tags.get("test") for each in registry.versions()),
    }


def promote(study: Outputs, registry: Registry, model: str | int, force: str | None) -> dict[str, Any]:
    version = registry.resolve(model)
    if force is not None and not force.strip():
        raise UserError("--force needs a reason, which is recorded on the version.")
    if force and version.tags.get("leaky") == "True":
        raise UserError(f"Version {version.number} was trained under the leaky protocol, so it cannot be promoted.")
    report = judge(study, registry, version)
    if force and report["verdict"] != "pass":
        registry.tag(version, forced=force)
    if promoted := bool(force) or report["verdict"] == "pass":
        registry.crown(version)
    return report | {"promoted": promoted}


def register_run(study: Outputs, registry: Registry, run: str) -> Version:
    """Bundle the cell behind an MLflow run, given by its id, its page's address or its name."""
    from neurosweep.pipeline.bundling import make_bundle
    from neurosweep.sweep.grid import Combination
    from neurosweep.sweep.results import Results
    from neurosweep.sweep.workers import Workers
    from neurosweep.tracking.runs import Mirror

    pasted = re.search(r"\b[0-9a-f]{32}\b", run)
    found = Mirror(study.root, registry.name).find(pasted[0] if pasted else run)
    tags, bench = found.data.tags, study.bench()
    if "combination" not in tags or tags["state"] not in ("finished", "cut"):
        raise UserError(f"The run {found.info.run_name!r} is not a trained cell. Pick one from under a sweep.")
    combination = Combination.model_validate_json(tags["combination"])
    cells = [cell for cell in bench.cells(combination, [int(found.data.params["seed"])]) if cell.key == tags["key"]]
    if not cells:
        raise UserError(
            f"The run {found.info.run_name!r} was trained on other data, splits or balancing than the study has now. "
            "Restore those settings, `neurosweep run`, and register it then."
        )
    with Workers(bench, study.params.resources) as workers, tempfile.TemporaryDirectory() as scratch:
        cells = workers.restore([cells[0].refreshed(bench.folder, int(found.data.metrics["best.epoch"]))])
        make_bundle(study, Results.read(study.path(at.SWEEP)), found.info.run_name, cells, bench, Path(scratch))
        version = register_bundle(study, registry, Path(scratch), found.info.run_id)
    registry.challenge(version)
    return version


def _findings(study: Outputs, bundle: Bundle, rival: Bundle | None) -> list[Finding]:
    card = bundle.card
    if card.leaky:
        return [Finding("fail", "It was trained under the leaky protocol, so its scores say nothing of new patients.")]
    if not card.validated:
        return [Finding("fail", "Its data failed validation.")]
    if card.classes != study.classes:
        return [Finding("inconclusive", f"Its classes ({', '.join(card.classes)}) are no longer the study's.")]
    items = unseen(study.items[(study.items["split"] == "test") & ~study.items["label"].isin(card.apart)], bundle)
    if items.empty:
        return [Finding("inconclusive", "It has seen every one of the study's present test people.")]
    scans = score_items(bundle, items, study.root)["scan"]
    findings = [beats_chance(scans)]
    if not card.subject_level:
        findings.append(Finding("inconclusive", "The evidence for who is who was weak, so its scores may be inflated."))
    if rival and rival.card.classes != card.classes:
        findings.append(Finding("inconclusive", f"The champion has other classes ({', '.join(rival.card.classes)})."))
    elif rival and (shared := unseen(items, rival)).empty:
        findings.append(Finding("inconclusive", "The champion has seen every one of these test people."))
    elif rival:
        ours = scans.take(np.isin(scans.scans, shared["scan"]))
        findings.append(holds_against(ours, score_items(rival, shared, study.root)["scan"], study.params.gate.margin))
    return findings
