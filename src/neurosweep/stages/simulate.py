"""The simulate stage: fill `data/raw` with simulated scans."""

from neurosweep.cohort.simulation.heads import simulate
from neurosweep.progress import log
from neurosweep.workspace import paths
from neurosweep.workspace.outputs import Outputs


def run(outputs: Outputs) -> None:
    config = outputs.params.simulate
    assert config
    simulate(config, outputs.root / paths.RAW)
    log.info(f"{config.subjects} people, simulated from the MNI template. None of them is real.")
