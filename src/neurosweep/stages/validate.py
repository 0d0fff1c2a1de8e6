"""The validate stage: Great Expectations checks the cohort and its plans."""

from neurosweep.cohort.expectations.suite import check
from neurosweep.cohort.summaries import CheckResult
from neurosweep.errors import UserError
from neurosweep.files import write_json
from neurosweep.progress import log
from neurosweep.workspace import paths
from neurosweep.workspace.outputs import Outputs


def run(outputs: Outputs) -> None:
    params = outputs.params
    found: dict[str, CheckResult] = {}
    for part in outputs, *outputs.parts:
        for each in check(
            part.slices, part.plans, params.balancers, outputs.split["apart"], params.checks, params.leaky
        ):
            if found.setdefault(each["name"], each)["passed"] and not each["passed"]:
                found[each["name"]] = each
    checks = list(found.values())
    failed = [each for each in checks if not each["passed"]]
    if critical := [each["message"] for each in failed if each["severity"] == "critical"]:
        from neurosweep.promotion.mirroring import publish_failed_checks

        publish_failed_checks(outputs, checks)
        raise UserError("The data failed its checks, so nothing was trained.\n" + "\n".join(critical))
    write_json(outputs.root / paths.CHECKS, checks)
    log.info(f"{len(checks) - len(failed)} of {len(checks)} expectations hold.")
    for each in failed:
        log.warning(each["message"])
