"""One function for each DVC stage. Each imports what it needs, since every stage is a process of its own."""

import logging

import pandas as pd

from neurosweep.errors import UserError
from neurosweep.files import atomic, write_json
from neurosweep.frames import read_csv, write_csv
from neurosweep.pipeline import layout as at
from neurosweep.pipeline.data import Outputs

log = logging.getLogger(__name__)


def simulate(study: Outputs) -> None:
    from neurosweep.cohort.simulation import heads

    assert study.params.simulate
    heads.simulate(study.params.simulate, study.root / at.RAW)
    log.info(f"{study.params.simulate.subjects} people, simulated from the MNI template. None of them is real.")


def ingest(study: Outputs) -> None:
    from neurosweep.cohort import ingest

    cohort = ingest.ingest(study.params.data, study.root)
    manifest = cohort.manifest
    write_csv(manifest, study.root / at.MANIFEST)
    # Apart from the manifest, so that new labels do not have the images processed again.
    write_csv(manifest[["file", "digest", "gain"]], study.root / at.FILES)
    write_json(study.root / at.COHORT, cohort.summary.model_dump())
    log.info(f"{len(manifest):,} images of {manifest['subject'].nunique():,} people: {_people(manifest, 'label')}.")


def preprocess(study: Outputs) -> None:
    from neurosweep.imaging.stack import write_stack

    files, config = read_csv(study.path(at.FILES)), study.params.preprocess
    paths = [study.root / file for file in files["file"]]
    gains = list(map(float, files["gain"]))
    slices = write_stack(paths, list(files["digest"]), config, study.root / at.IMAGES, study.root / at.VOLUMES, gains)
    write_csv(slices, study.root / at.SLICES)
    log.info(f"{len(slices):,} slices of {config.size[0]}×{config.size[1]} pixels.")
    for item, flag in slices.loc[slices["flag"] != "", ["item", "flag"]].drop_duplicates().to_numpy():
        log.warning(f"{files['file'][item]}: {flag}")


def split(study: Outputs) -> None:
    from neurosweep.cohort.splitting import split

    ledger = study.root / at.LEDGER
    made = split.split(study.manifest, study.params.split, read_csv(ledger) if ledger.exists() else None)
    write_csv(made.ledger, ledger)
    write_csv(made.table, study.root / at.SPLITS)
    write_json(study.root / at.SPLIT, {"apart": made.apart, "notes": made.notes})
    log.info(f"People: {_people(made.table, 'split')}.")
    for note in [*made.notes, *made.apart.values()]:
        log.info(note)


def balance(study: Outputs) -> None:
    from neurosweep.cohort.balancing.plans import make_plans

    plans, summaries = make_plans(study.images, study.slices, study.params.balancers, study.params.split)
    with atomic(study.root / at.PLANS) as scratch:
        plans.to_parquet(scratch)
    write_json(study.root / at.BALANCE, summaries)
    asked = {config.name for config in study.params.balancers[:-1]}
    for summary in (each for each in summaries if each["fold"] == 0 and each["plan"] in asked):
        counts = ", ".join(
            f"{name!r} {count:,} → {summary['after'][name]:,}" for name, count in summary["before"].items()
        )
        share = summary["same_subject_neighbours"]
        log.info(
            f"{summary['plan']}: {counts}." + (f" {share:.0%} of neighbours are the same person." if share else "")
        )


def validate(study: Outputs) -> None:
    from neurosweep.cohort.expectations.suite import check

    params, apart = study.params, study.report(at.SPLIT)["apart"]
    checks = check(study.slices, study.plans, params.balancers, apart, params.checks, params.leaky)
    failed = [each for each in checks if not each["passed"]]
    if critical := [each["message"] for each in failed if each["severity"] == "critical"]:
        from neurosweep.pipeline.publish import publish_failed_checks

        publish_failed_checks(study, checks)
        raise UserError("The data failed its checks, so nothing was trained.\n" + "\n".join(critical))
    write_json(study.root / at.CHECKS, checks)
    log.info(f"{len(checks) - len(failed)} of {len(checks)} expectations hold.")
    for each in failed:
        log.warning(each["message"])


def sweep(study: Outputs) -> None:
    from neurosweep.pipeline.sweeping import run_sweep

    results = run_sweep(study)
    (winner,) = (row for row in results.candidates if row.name == results.winner)
    log.info(f"{winner.name} wins, with validation {results.metric} {winner.validation[results.metric]:.3f}.")


def evaluate(study: Outputs) -> None:
    from neurosweep.pipeline.bundling import evaluate_winner

    scan = evaluate_winner(study)["scan"]
    log.info(f"Test balanced accuracy {scan['balanced_accuracy']:.3f}, AUC {scan['auc']:.3f}. See {at.REPORT}.")


def register(study: Outputs) -> None:
    from neurosweep.inference.bundle import bundle_digest
    from neurosweep.pipeline.publish import publish

    publish(study)
    registered = {"name": study.params.tracking.name, "bundle": bundle_digest(study.path(at.BUNDLE))}
    write_json(study.root / at.REGISTERED, registered)


def _people(table: pd.DataFrame, column: str) -> str:
    return ", ".join(f"{count:,} in {name!r}" for name, count in table.groupby(column)["subject"].nunique().items())
