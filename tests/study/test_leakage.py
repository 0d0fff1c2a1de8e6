"""With labels shuffled between people there is nothing to learn, so any high score is a leak."""

import numpy as np
import pytest

from neurosweep import Study, UserError
from neurosweep.cohort.simulation.config import SimulateConfig
from neurosweep.cohort.simulation.heads import simulate
from neurosweep.frames import read_csv


def test_shuffled_labels_score_high_only_under_the_paper_protocol(tmp_path):
    simulate(SimulateConfig(subjects=60, slices=10, size=48), tmp_path / "scans")
    table = read_csv(tmp_path / "scans/labels.csv")
    labels = table.groupby("subject")["label"].first()
    labels[:] = np.random.default_rng(0).permutation(labels)
    table["label"] = table["subject"].map(labels)
    table.to_csv(tmp_path / "shuffled.csv", index=False)
    changes = {
        "preprocess.size": 48,
        "model": {"architecture": "pixels"},
        "train": {"epochs": 0, "head": "forest", "trees": 60},
        "sweep": {"baseline": False},
        "split.test": 0.4,
    }
    study = Study.init(tmp_path / "study", tmp_path / "scans", tmp_path / "shuffled.csv", "quick", changes)

    study.run()
    low, high = study.evaluation()["test"]["scan"]["intervals"]["auc"]
    assert low < 0.5 < high
    assert not study.promote()["promoted"]

    study.run(changes=["split.protocol=paper"])
    assert study.evaluation()["test"]["slice"]["accuracy"] > 0.85
    assert all(row["leaky"] and row["test"] for row in study.leaderboard())
    assert study.promote()["verdict"] == "fail"
    with pytest.raises(UserError, match="leaky"):
        study.promote(force="the score is high")
    assert study.registry().find("champion") is None
