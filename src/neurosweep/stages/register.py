"""The register stage: mirror the sweep into MLflow, and put its winner before the gate."""

from neurosweep.files import write_json
from neurosweep.inference.card import bundle_digest
from neurosweep.promotion.mirroring import publish
from neurosweep.workspace import paths
from neurosweep.workspace.outputs import Outputs


def run(outputs: Outputs) -> None:
    publish(outputs)
    registered = {"name": outputs.params.tracking.name, "bundle": bundle_digest(outputs.root / paths.BUNDLE)}
    write_json(outputs.root / paths.REGISTERED, registered)
