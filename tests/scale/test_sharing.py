import json
import os
import subprocess
import sys

import pytest

from neurosweep.errors import UserError
from neurosweep.models.config import ModelConfig
from neurosweep.sweep.memory import cell_bytes, fitting
from neurosweep.sweep.packs import deal, request
from neurosweep.sweep.storage import Storage
from neurosweep.training.record import CHECKPOINT, Record


@pytest.mark.parametrize(("cells", "gpus", "sizes"), [(32, 4, [8] * 4), (33, 4, [5] + [4] * 7), (3, 8, [1] * 3)])
def test_packs_spread_evenly_over_the_gpus(cells, gpus, sizes):
    packs = deal(cells, gpus, None)
    assert [len(pack) for pack in packs] == sizes
    assert sorted(cell for pack in packs for cell in pack) == [*range(cells)]


def test_a_pack_is_split_to_fit_the_free_memory():
    assert fitting([30, 30, 30, 200, 10, 70], free=100) == [[0, 1], [2], [3], [4, 5]]


def test_the_estimate_covers_what_a_step_allocates():
    import torch

    from neurosweep.models.network import build

    model, size = ModelConfig(architecture="sepconv"), (80, 80)
    with torch.profiler.profile(profile_memory=True) as profile:
        network = build(model, 3, size)
        optimizer = torch.optim.Adam(network.parameters())
        network(torch.zeros(8, 1, *size)).sum().backward()
        optimizer.step()
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    peak = torch.tensor([event.nbytes() for event in events if event.name() == "[memory]"]).cumsum(0).max()
    assert peak < cell_bytes(model, 3, size, 8) < 4 * peak


def test_a_pack_asks_for_no_more_than_one_node_has():
    head, small = {"memory": 64e9}, {"CPU": 4.0, "memory": 3e9}
    assert request([head, small, small], threads=8, need=10**10) == {"cpu": 4, "memory": 3e9, "gpu": 0}
    assert request([{"CPU": 64.0}, small | {"GPU": 2.0}], threads=8, need=10**10) == {"cpu": 4, "memory": 1e9, "gpu": 1}


def test_a_slurm_job_keeps_to_its_cores_gpus_and_memory():
    job = {"SLURM_JOB_ID": "7", "SLURM_CPUS_PER_TASK": "1", "SLURM_MEM_PER_CPU": "5000"}
    outside = {name: value for name, value in os.environ.items() if not name.startswith(("SLURM", "CUDA", "LOKY"))}
    script = (
        "import json, os; from neurosweep.sweep import cluster, config;"
        "print(json.dumps([cluster.allowance(config.ResourcesConfig(cores=8)), os.environ['CUDA_VISIBLE_DEVICES']]))"
    )
    allowed, visible = json.loads(subprocess.check_output([sys.executable, "-c", script], env=outside | job))
    assert (allowed["num_cpus"], allowed["num_gpus"], visible) == (1, 0, "")
    assert 2e9 < allowed["_memory"] + allowed["object_store_memory"] < 5000 * 2**20


def test_a_shared_folder_returns_work_that_a_killed_driver_did_not_collect(tmp_path):
    worker, driver = tmp_path / "worker/key", tmp_path / "driver/key"
    Record(state="finished").write(worker)
    Record().write(driver)
    (driver / CHECKPOINT).touch()
    Storage(str(tmp_path / "shared"), "study").push(worker)

    Storage(str(tmp_path / "shared"), "another").collect([driver])
    assert Record.read(driver).state == "open"
    Storage(str(tmp_path / "shared"), "study").collect([driver])
    assert Record.read(driver).state == "finished"
    assert not (driver / CHECKPOINT).exists()
    assert not list((tmp_path / "shared/study").iterdir())


def test_a_relative_storage_is_refused():
    with pytest.raises(UserError, match="absolute path or a URI"):
        Storage("scratch/cells", "study")
