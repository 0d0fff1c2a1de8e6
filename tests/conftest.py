import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

os.environ.pop("RAY_ADDRESS", None)
import neurosweep  # It switches telemetry off, so it comes before any test imports a library.

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """A folder with kaggle-alz, kaggle-alz-subjects.csv, oasis1-coronal, oasis1-planes, ixi and dicom."""
    if not os.environ.get("NEUROSWEEP_DATA"):
        pytest.skip("NEUROSWEEP_DATA is not set")
    return Path(os.environ["NEUROSWEEP_DATA"])


TINY = {
    "simulate": {"subjects": 75, "slices": 2, "size": 64, "overlap": 0.05},
    "preprocess.size": 32,
    "balance.method": "smote",
    "model.architecture": "lenet",
    "model.initializer": "he_normal",
    "train.optimizer": ["adam", "adagrad"],
    "train.epochs": 8,
    "sweep.rounds": [3],
    "sweep.keep": 0.5,
    "tracking.name": "tiny",
}


@pytest.fixture(scope="session")
def shared_tmp(tmp_path_factory, worker_id):
    """A folder that all of pytest-xdist's workers see."""
    base = tmp_path_factory.getbasetemp()
    return base if worker_id == "master" else base.parent


@pytest.fixture(scope="session", autouse=True)
def isolated(shared_tmp):
    """Keep the tests away from the user's own MLflow server, Ray cluster and DVC index."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        patch.setenv("DVC_SITE_CACHE_DIR", str(shared_tmp / "dvc"))
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def trained(shared_tmp):
    """A study of 75 simulated people, run to a champion through the real DVC, Ray and MLflow. Do not change it."""
    root = shared_tmp / "trained"
    with FileLock(shared_tmp / "trained.lock"):
        if not root.exists():
            neurosweep.Study.init(root, recipe="quick", changes=TINY)
        neurosweep.Study(root).run()
    return neurosweep.Study(root)


@pytest.fixture
def study(trained, tmp_path):
    """A copy of `trained` for one test to change."""
    return neurosweep.Study(shutil.copytree(trained.root, tmp_path / "study", symlinks=True))


@pytest.fixture(scope="session")
def cli():
    """Runs the installed command, and checks its exit status."""

    def run(*arguments, status=0, **options):
        done = subprocess.run(["neurosweep", *map(str, arguments)], capture_output=True, text=True, **options)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
