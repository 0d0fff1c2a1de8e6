"""Starting Ray, or joining a cluster, without reaching beyond it."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from neurosweep.sweep.config import ResourcesConfig


def keep_off_the_network() -> None:
    """Call before Ray starts a head node. The package sets Ray's environment variables on import.

    Ray's dashboard process asks the clouds' metadata addresses where it is, also with usage reports and the dashboard
    switched off. No setting stops that, so the process is never started.
    """
    from ray._private.node import Node

    if not hasattr(Node, "start_api_server"):
        raise RuntimeError("This version of Ray cannot be kept off the network. Install the one in constraints.txt.")
    Node.start_api_server = lambda *arguments, **options: None


@contextmanager
def cluster(resources: ResourcesConfig) -> Iterator[Path]:
    """Connect to the cluster at `RAY_ADDRESS`, or else start one here. Yields a scratch folder."""
    os.environ.update(
        RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO="0",
        RAY_AIR_NEW_OUTPUT="0",
        TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1",
        # Tune would take Ctrl-C for a request to return early, as if the sweep were complete.
        TUNE_DISABLE_SIGINT_HANDLER="1",
    )
    import joblib
    import ray
    import torch

    keep_off_the_network()
    address = os.environ.get("RAY_ADDRESS", "local")
    # Ray's sockets live in this folder, and a socket's path is limited to about 100 bytes.
    with tempfile.TemporaryDirectory(prefix="ns", dir="/tmp", ignore_cleanup_errors=True) as scratch:
        own = {
            "num_cpus": resources.cores or joblib.cpu_count(),
            "num_gpus": torch.cuda.device_count(),
            "object_store_memory": 2**30,
            "include_dashboard": False,
            "_temp_dir": scratch,
        }
        try:
            ray.init(address, logging_level=logging.CRITICAL, **(own if address == "local" else {}))
            yield Path(scratch)
        finally:
            ray.shutdown()
