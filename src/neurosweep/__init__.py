"""From a folder of brain MRI to a served, monitored classifier whose score holds on new patients."""

import os
import pkgutil
from typing import Any

# Each library reads these on import, so they are set before any is loaded. Child processes inherit them.
os.environ.update(
    DO_NOT_TRACK="1",
    DVC_NO_ANALYTICS="1",
    GX_ANALYTICS_ENABLED="false",
    HF_HUB_DISABLE_TELEMETRY="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
    RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_USAGE_STATS_REPORT_URL="disabled",
)
if os.environ.get("RAY_ADDRESS", "local") == "local":
    # Despite its name, this keeps a local Ray on loopback on Linux too.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
if "SLURM_JOB_ID" in os.environ:
    # Not every site confines a job to its share of the node, and a job without GPUs is not told so.
    _cores = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "1")
    for _name, _value in ("LOKY_MAX_CPU_COUNT", _cores), ("OMP_NUM_THREADS", _cores), ("CUDA_VISIBLE_DEVICES", ""):
        os.environ.setdefault(_name, _value)

_PUBLIC = {
    "Study": "neurosweep.study.study",
    "UserError": "neurosweep.errors",
    "audit": "neurosweep.cohort.audit",
    "load_model": "neurosweep.study.study",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'neurosweep' has no attribute {name!r}")
    return pkgutil.resolve_name(f"{_PUBLIC[name]}:{name}")
