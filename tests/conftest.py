import os
from pathlib import Path

import pytest
from hypothesis import settings

import neurosweep  # noqa: F401  (switches telemetry off before any test imports a library)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """A folder with kaggle-alz, kaggle-alz-subjects.csv, ixi and dicom."""
    if not os.environ.get("NEUROSWEEP_DATA"):
        pytest.skip("NEUROSWEEP_DATA is not set")
    return Path(os.environ["NEUROSWEEP_DATA"])
