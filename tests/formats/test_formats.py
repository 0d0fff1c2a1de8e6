"""Every release opens the studies that `make_fixture.py` stored. Never make an old one again."""

import json
import shutil
from pathlib import Path

import pytest

import neurosweep
from neurosweep.training.record import CHECKPOINT, Record
from neurosweep.workspace.params import FORMAT


@pytest.fixture(params=range(1, FORMAT + 1))
def old(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"format-{request.param}.tar.xz"), tmp_path, filter="data")
    return neurosweep.Study(tmp_path / "study")


def test_it_lists_and_predicts_as_it_did(old):
    expected = json.loads((old.root / "expected.json").read_text())
    assert [row["name"] for row in old.leaderboard()] == expected["ranking"]
    assert old.evaluation()["winner"] == old.results().winner
    for model in old.model("challenger"), neurosweep.load_model(old.root / "models/bundle"):
        answer = model.predict([old.root / expected["scan"]])
        assert answer.probabilities == pytest.approx(expected["probabilities"], abs=1e-4)
    assert len(model.networks()) == 1


def test_its_cells_keep_their_keys(old):
    inputs = old.outputs().sweep_inputs()
    keys = {cell.key for each in old.params.combinations for cell in inputs.cells(each, old.params.sweep.seeds)}
    assert keys == {cell.key for cell in old.results().cells}


def test_a_cell_trains_on_from_its_checkpoint(old):
    import torch

    from neurosweep.training.pack import train_pack
    from neurosweep.training.rows import load_images

    inputs = old.outputs().sweep_inputs()
    (cut,) = (cell for cell in old.results().cells if cell.status == "cut")
    job = inputs.job(cut.model_copy(update={"budget": cut.budget + 1}))
    assert torch.load(job.folder / CHECKPOINT, weights_only=True)["record"]["format"] <= FORMAT
    train_pack([job], load_images(inputs.images, torch.device("cpu")))
    *before, last = Record.read(job.folder).history
    assert before == cut.record.history
    assert last.metrics["train.loss"] < before[0].metrics["train.loss"]
