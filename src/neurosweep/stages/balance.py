"""The balance stage: a plan of training rows for each balancer and fold."""

import pandas as pd

from neurosweep.cohort.balancing.plans import make_plans
from neurosweep.files import atomic, write_json
from neurosweep.progress import log
from neurosweep.workspace import paths
from neurosweep.workspace.outputs import Outputs


def run(outputs: Outputs) -> None:
    plans, summaries = make_plans(outputs.images, outputs.slices, outputs.params.balancers, outputs.params.split)
    if outer := outputs.parts:
        params = outputs.params
        plans = pd.concat(
            [
                plans,
                *(make_plans(o.images, o.slices, params.balancers, params.split)[0].assign(part=o.part) for o in outer),
            ],
            ignore_index=True,
        )
    with atomic(outputs.root / paths.PLANS) as scratch:
        plans.to_parquet(scratch)
    write_json(outputs.root / paths.BALANCE, summaries)
    asked = {config.name for config in outputs.params.balancers[:-1]}
    for each in (each for each in summaries if each["fold"] == 0 and each["plan"] in asked):
        counts = ", ".join(f"{name!r} {count:,} → {each['after'][name]:,}" for name, count in each["before"].items())
        share = each["same_subject_neighbours"]
        log.info(f"{each['plan']}: {counts}." + (f" {share:.0%} of neighbours are the same person." if share else ""))
