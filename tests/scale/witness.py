"""A user's optimizer that notes where it runs, and waits at one step until the test lets it go on."""

import json
import os
import sys
import time
from pathlib import Path

from neurosweep.training import optimizers


def adam(parameters, rate, config):
    import ray

    folder, node = Path(os.environ["WITNESS"]), ray.get_runtime_context().get_node_id()
    optimizer = optimizers.adam(parameters, rate, config)

    def note(*_):
        step = int(optimizer.state[parameters[0]]["step"])
        seen = {"node": node, "gpus": ray.get_gpu_ids(), "code": __file__, "rate": config.rate, "step": step}
        seen["mlflow"] = "mlflow" in sys.modules
        with (folder / "steps").open("a") as steps:
            steps.write(json.dumps(seen) + "\n")
        while step == 30 and not (folder / "go").exists():
            (folder / node).touch()
            time.sleep(0.1)

    optimizer.register_step_post_hook(note)
    return optimizer
