"""Starting Ray, or joining a cluster, without reaching beyond it."""

import logging
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from neurosweep.sweep.config import ResourcesConfig
from neurosweep.sweep.memory import PROCESS_BYTES
from neurosweep.sweep.ray_internals import keep_off_the_network

# Ray's sockets live in the scratch folder, and a socket's path is limited to about 100 bytes.
_SCRATCH = Path("/tmp")


@contextmanager
def cluster(resources: ResourcesConfig, study: str = "") -> Iterator[Path]:
    """Connect to the cluster at `RAY_ADDRESS`, or else start one here. Yields a scratch folder."""
    os.environ.update(
        RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO="0",
        RAY_AIR_NEW_OUTPUT="0",
        # Ray's processes would write their titles over their environment, by which they are found after a kill.
        SPT_NOENV="1",
        TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1",
        # Tune would take Ctrl-C for a request to return early, as if the sweep were complete.
        TUNE_DISABLE_SIGINT_HANDLER="1",
    )
    address = os.environ.get("RAY_ADDRESS", "local")
    if address == "local":
        # It keeps the node's other users out. Without one Ray would write a token into the home folder, and say so.
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    import ray

    keep_off_the_network()
    with tempfile.TemporaryDirectory(prefix=f"ns{study[:8]}", dir=_SCRATCH, ignore_cleanup_errors=True) as scratch:
        own = {"include_dashboard": False, "_temp_dir": scratch} | allowance(resources) if address == "local" else {}
        try:
            ray.init(address, logging_level=logging.CRITICAL, **own)
            yield Path(scratch)
        finally:
            ray.shutdown()


def allowance(resources: ResourcesConfig) -> dict[str, int]:
    """What a cluster on this machine may use. The package has narrowed the cores and GPUs to a Slurm job's."""
    import joblib
    import torch

    cores = joblib.cpu_count()
    allowed = {"num_cpus": min(resources.cores or cores, cores), "num_gpus": torch.cuda.device_count()}
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE", 0)) or int(os.environ.get("SLURM_MEM_PER_CPU", 0)) * cores:
        # Less the driver and Ray's own processes.
        allowed["_memory"] = max(megabytes * 2**20 - 2 * PROCESS_BYTES, PROCESS_BYTES)
    return allowed | {"object_store_memory": 2**28}


def live_nodes() -> dict[str, dict[str, float]]:
    """The resources of each."""
    import ray

    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}


def on_every_node(work: Callable[[], None]) -> None:
    """A node that is lost meanwhile is passed over."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as Affinity

    task = ray.remote(num_cpus=0, max_retries=0)(work)
    calls = [task.options(scheduling_strategy=Affinity(node, soft=False)).remote() for node in live_nodes()]
    ray.wait(calls, num_returns=len(calls), timeout=60)


def clear_scratch(study: str) -> None:
    """Remove what this study's killed sweeps left on this machine."""
    for folder in _SCRATCH.glob(f"ns{study[:8]}*"):
        shutil.rmtree(folder, ignore_errors=True)
