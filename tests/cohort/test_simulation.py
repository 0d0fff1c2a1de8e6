from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from imblearn.combine import SMOTEENN

from neurosweep.cohort.simulation.anatomy import draw, scan
from neurosweep.cohort.simulation.config import SimulateConfig
from neurosweep.cohort.simulation.heads import simulate
from neurosweep.imaging.read import read_image
from neurosweep.imaging.slicing import plane_points


def cohort(folder, **settings):
    simulate(SimulateConfig(**{"size": 48} | settings), folder)
    return pd.read_csv(folder / "labels.csv")


@pytest.mark.parametrize("volumes", [False, True])
def test_a_person_depends_on_the_seed_and_not_on_the_count(tmp_path, volumes):
    few, more, other = (
        cohort(tmp_path / name, subjects=count, seed=seed, slices=1, volumes=volumes, voxel=6)
        for name, count, seed in (("few", 2, 0), ("more", 4, 0), ("other", 1, 1))
    )
    assert few.equals(more[:2])
    assert all((tmp_path / "few" / p).read_bytes() == (tmp_path / "more" / p).read_bytes() for p in few["path"])
    first, second = read_image(tmp_path / "few" / few["path"][0]), read_image(tmp_path / "other" / other["path"][0])
    assert first.is_volume == volumes and not np.array_equal(first.values, second.values)
    assert other["subject"][0] not in set(more["subject"])


def test_classes_follow_their_shares_and_survive_smoteenn(tmp_path):
    table = cohort(tmp_path, subjects=30)
    assert table.groupby("label")["subject"].nunique().to_dict() == pytest.approx({"CN": 15, "MCI": 9, "AD": 6}, abs=1)
    pixels = [read_image(tmp_path / path).values.ravel() for path in table["path"]]
    _, kept = SMOTEENN(random_state=0).fit_resample(np.array(pixels), table["label"])
    assert (kept == "CN").sum() > (table["label"] == "CN").sum() / 2


def test_atrophy_turns_brain_into_fluid():
    head, points = draw(0, np.random.default_rng(0)), plane_points("axial", 16, (96, 96))
    scans = [scan(replace(head, atrophy=atrophy), points, np.random.default_rng(0)) for atrophy in (0, 0.5, 1)]
    healthy, mild, severe = ((values[24:72, 30:66] < 0.3).mean() for values in scans)
    assert healthy + 0.04 < mild < severe - 0.04
