"""Registering bundles, and putting them before the gate."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from neurosweep.errors import UserError
from neurosweep.evaluation.gate import Finding, Outcome, holds_against, verdict, works
from neurosweep.inference.bundle import Bundle
from neurosweep.inference.card import Card, bundle_digest
from neurosweep.progress import log
from neurosweep.promotion.scoring import honest_scans
from neurosweep.tracking.registry import Registry, Version
from neurosweep.workspace.outputs import Outputs


class GateReport(BaseModel):
    """What `promote --json` prints."""

    version: int
    champion: int | None
    verdict: Outcome
    findings: list[Finding]
    test_uses: int
    """How many versions have been scored on these test people."""
    promoted: bool = False


def register_bundle(outputs: Outputs, registry: Registry, folder: Path, run_id: str) -> Version:
    """Register and judge a bundle, once. The first model to pass the gate becomes champion."""
    card = Card.read(folder)
    tags = {"name": card.name} | card.flags | card.versions
    version = registry.register(folder, run_id, tags | {"bundle": bundle_digest(folder)})
    if "gate" not in version.tags:
        report = judge(outputs, registry, version)
        log.info(f"Version {version.number} of {registry.name} is registered. Gate: {report.verdict}.")
        for finding in report.findings:
            log.info(finding.sentence)
        version = registry.resolve(version.number)
    if not version.refusal and not registry.find("champion"):
        registry.set_champion(version)
        log.info(f"There was no champion, so version {version.number} takes that place.")
    return version


def judge(outputs: Outputs, registry: Registry, version: Version) -> GateReport:
    """The gate's verdict against today's champion, which is also stored on the version."""
    champion = registry.find("champion")
    rival = Bundle(registry.folder(champion)) if champion and champion.number != version.number else None
    findings = _findings(outputs, Bundle(registry.folder(version)), rival)
    # A champion, present or past, keeps the verdict that admitted it, so that a rollback to it is served.
    if version.number not in registry.champions():
        registry.tag(version, gate_findings=" ".join(each.sentence for each in findings), gate=verdict(findings))
    return GateReport(
        version=version.number,
        champion=champion.number if champion else None,
        verdict=verdict(findings),
        findings=findings,
        test_uses=sum(each.tags.get("test") == version.tags.get("test") for each in registry.versions()),
    )


def promote(outputs: Outputs, registry: Registry, model: str | int, force: str | None) -> GateReport:
    """Judge a version, and make it champion if it passes or `force` gives a reason."""
    version = registry.resolve(model)
    if force is not None and not force.strip():
        raise UserError("--force needs a reason, which is recorded on the version.")
    if force and version.tags.get("leaky") == "True":
        raise UserError(f"Version {version.number} was trained under the leaky protocol, so it cannot be promoted.")
    report = judge(outputs, registry, version)
    if force and report.verdict != "pass":
        registry.tag(version, forced=force)
    report.promoted = bool(force) or report.verdict == "pass"
    if report.promoted:
        registry.set_champion(version)
    return report


def register_run(outputs: Outputs, registry: Registry, run: str) -> Version:
    """Bundle the cell behind an MLflow run, given by its id, its page's address or its name."""
    from neurosweep.promotion.bundling import make_bundle
    from neurosweep.sweep.grid import Combination
    from neurosweep.sweep.workers import Workers
    from neurosweep.tracking.runs import Mirror

    pasted = re.search(r"\b[0-9a-f]{32}\b", run)
    found = Mirror(outputs.root, registry.name).find(pasted[0] if pasted else run)
    tags = found.data.tags
    if "combination" not in tags or tags["state"] not in ("finished", "cut"):
        raise UserError(f"The run {found.info.run_name!r} is not a trained cell. Pick one from under a sweep.")
    parent = registry.client.get_run(tags["mlflow.parentRunId"])
    inputs = outputs.sweep_inputs(metric=parent.data.params["sweep.metric"])
    combination = Combination.model_validate_json(tags["combination"])
    fold, seed = (int(found.data.params[name]) for name in ("fold", "seed"))
    # With its twins in the outer parts, if there are any, which say how it does on people it has not seen.
    cells = [cell for cell in inputs.cells(combination, [seed]) if cell.fold == fold]
    if tags["key"] in [cell.key for cell in cells[1:]]:
        raise UserError(f"The run {found.info.run_name!r} belongs to an outer part. Pick one whose name has no part.")
    if tags["key"] not in [cell.key for cell in cells]:
        raise UserError(
            f"The run {found.info.run_name!r} was trained on other images, plans or code than the study has. "
            "Restore those settings, `neurosweep run`, and register it then."
        )
    with Workers(inputs, outputs.params.resources) as workers, tempfile.TemporaryDirectory() as scratch:
        cells = workers.restore(
            [cell.refreshed(inputs.folder, int(found.data.metrics["best.epoch"])) for cell in cells]
        )
        make_bundle(outputs, found.info.run_name, cells, inputs, Path(scratch))
        version = register_bundle(outputs, registry, Path(scratch), found.info.run_id)
    registry.challenge(version)
    return version


def _findings(outputs: Outputs, bundle: Bundle, rival: Bundle | None) -> list[Finding]:
    card = bundle.card
    if card.leaky:
        return [Finding("fail", "It was trained under the leaky protocol, so its scores say nothing of new patients.")]
    if not card.validated:
        return [Finding("fail", "Its data failed validation.")]
    if set(card.classes) != set(outputs.classes):
        return [Finding("inconclusive", f"Its classes ({', '.join(card.classes)}) are no longer the study's.")]
    items, confounds = outputs.items, outputs.confounds
    tests = items["split"] == "test" if not (outputs.parts or bundle.held_out) else items["split"] != "unused"
    items = items[tests & ~items["label"].isin(list(card.unmeasured_classes))]
    if not len(scans := honest_scans(bundle, items, outputs.root)):
        return [Finding("inconclusive", "It has seen every one of the study's present test people.")]
    findings = works(scans, confounds)
    doubts = card.model_copy(update={"simulated": False}).sentences
    findings += [Finding("inconclusive", sentence) for sentence in doubts]
    if rival and set(rival.card.classes) != set(card.classes):
        findings.append(Finding("inconclusive", f"The champion has other classes ({', '.join(rival.card.classes)})."))
    elif rival and not len(theirs := honest_scans(rival, items[items["scan"].isin(scans.scans)], outputs.root)):
        findings.append(Finding("inconclusive", "The champion has seen every one of these test people."))
    elif rival:
        ours = scans.take(np.argsort(scans.scans)[np.searchsorted(np.sort(scans.scans), theirs.scans)])
        theirs = replace(ours, logits=theirs.logits[:, list(map(rival.card.classes.index, card.classes))])
        findings.append(holds_against(confounds.headline(ours), confounds.headline(theirs), outputs.params.gate.margin))
    return findings
