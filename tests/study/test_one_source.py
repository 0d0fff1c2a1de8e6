"""What describes finished work comes from that work, and not from today's settings or code."""

import shutil
import sys

import numpy as np
import pytest
from PIL import Image

from neurosweep import Study, UserError, load_model
from neurosweep.inference.batch import predict_paths
from neurosweep.inference.explain import explain
from neurosweep.runner import graph
from neurosweep.stages import sweep
from neurosweep.sweep.grid import Combination
from neurosweep.training.config import TrainConfig
from neurosweep.user_code import source_files
from neurosweep.workspace.params_file import change_params

MINE = """
from torch import nn
from blocks import activation

def net(config, size):
    return nn.Sequential(nn.Conv2d(1, 2, 4), activation(), nn.AdaptiveAvgPool2d(4), nn.Flatten())

def broken(config, size):
    raise KeyError("no such layer")

def unexportable(config, size):
    return nn.Sequential(nn.AdaptiveMaxPool2d(5), nn.Flatten())
"""


@pytest.fixture
def coded(study, monkeypatch):
    (study.root / "mine.py").write_text(MINE)
    (study.root / "blocks.py").write_text("from torch.nn import ReLU as activation\n")
    monkeypatch.syspath_prepend(study.root)
    yield study
    for name in "mine", "blocks":
        sys.modules.pop(name, None)


def test_register_ships_the_steps_that_the_cell_was_trained_with(study):
    changes = {"preprocess.steps": ["median"], "sweep.metric": "f1", "split.protocol": "paper", "simulate": None}
    change_params(study.root / "params.yaml", changes)
    version = study.register([row for row in study.leaderboard() if row["cells"]][-1]["name"])
    ours, champion = study.model(version).card, study.model().card
    assert (ours.preprocess, ours.flags, ours.versions) == (champion.preprocess, champion.flags, champion.versions)


def test_a_new_setting_at_its_default_keeps_a_cell_s_key(trained):
    class Later(TrainConfig):
        smoothing: float = 0

    def key(train):
        return trained.outputs().sweep_inputs().cells(combination.model_copy(update={"train": train}), [0])[0].key

    combination = Combination(name="a", balance={"method": "smote"})
    assert key(Later()) == key(TrainConfig()) != key(Later(smoothing=0.1))


def test_a_module_s_imports_are_followed_through_packages(tmp_path, monkeypatch):
    files = {
        "top_one.py": "import json\ndef f():\n    from parts import a\n    importlib.import_module('late')",
        "parts/__init__.py": "",
        "parts/a.py": "from . import b\nfrom .c import x",
        "parts/b.py": "import top_one",
        "parts/c.py": "x = 1",
        "parts/unused.py": "x = 1",
        "late.py": "x = 1",
    }
    (tmp_path / "parts").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    found = {file.relative_to(tmp_path).as_posix() for file in source_files(["top_one:f", "adam"])}
    assert found == files.keys() - {"parts/__init__.py", "parts/unused.py"}


def test_a_broken_architecture_fails_alone_and_an_imported_module_is_part_of_the_key(coded):
    grid = {
        "model": {"architecture": ["mine:net", "mine:broken"]},
        "train": {"epochs": 1},
        "sweep": {"baseline": False},
    }
    change_params(coded.root / "params.yaml", grid)
    results = sweep.run(coded.outputs())
    assert [(row.name, row.status, row.error) for row in results.candidates if row.cells] == [
        ("mine:net", "finished", ""),
        ("mine:broken", "failed", "KeyError: 'no such layer'"),
    ]
    assert "blocks.py" in graph.stages(coded.root, coded.params)["sweep"]["deps"]

    from neurosweep.promotion.bundling import make_bundle

    inputs, cells = coded.outputs().sweep_inputs(), results.cells_of("mine:net")
    bundle, _ = make_bundle(coded.outputs(), "mine", cells, inputs, coded.root / "bundle")
    (coded.root / "blocks.py").write_text("from torch.nn import Sigmoid as activation\n")
    assert coded.outputs().sweep_inputs().cells(cells[0].combination, [0])[0].key != cells[0].key
    for name in "mine", "blocks":
        del sys.modules[name]
    with pytest.raises(UserError, match="has been edited"):
        bundle.networks()


@pytest.mark.parametrize(
    ("architecture", "message"),
    [("sepconv", "needs at least 76×76"), ("mine:unexportable", "mine:unexportable: This network cannot be exported")],
)
def test_a_network_that_cannot_work_is_refused_before_any_stage(tmp_path, architecture, message):
    changes = {"preprocess.size": 32, "model": {"architecture": "sepconv"}}
    study = Study.init(tmp_path / "new", recipe="quick", changes=changes, git=False)
    (study.root / "mine.py").write_text(MINE)
    (study.root / "blocks.py").write_text("activation = None\n")
    sys.path.insert(0, str(study.root))
    try:
        with pytest.raises(UserError, match=message):
            study.run(changes={"model.architecture": architecture})
    finally:
        sys.path.remove(str(study.root))
    assert not (study.root / "data/raw").exists()


def test_weights_of_another_network_are_refused_with_that_cause_alone(study):
    (cell,) = study.results().cells_of("linear baseline")
    shutil.copy(study.root / ".neurosweep/cells" / cell.key / "weights.safetensors", study.root / "start.safetensors")
    with pytest.raises(UserError, match=r"^The weights in start\.safetensors do not fit this network"):
        study.run(changes={"model.weights": "start.safetensors"})


def test_heat_maps_come_from_the_weights_that_were_loaded(study, trained):
    name = next(row["name"] for row in study.leaderboard() if row["kind"] == "combination")
    folder = shutil.copytree(study.model(study.register(name)).folder, study.root / "copy")
    slices = trained.outputs().images[:2]
    expected, loaded = explain(load_model(folder), slices, 0), load_model(folder)
    shutil.rmtree(folder)
    np.testing.assert_array_equal(explain(loaded, slices, 0), expected)


def test_evaluate_drift_and_predict_agree_on_what_is_unlike_the_training_data(trained, tmp_path, caplog):
    items = trained.outputs().items.query("split == 'test'")
    for path in items["path"]:
        (tmp_path / path).parent.mkdir(exist_ok=True)
        Image.open(trained.root / "data/raw" / path).rotate(180).save(tmp_path / path)
    answers = predict_paths(trained.model(), [tmp_path], by_scan=True)
    flagged = sum(answer["unlike_training"] for answer in answers)
    scores = trained.evaluate(tmp_path)
    assert scores["unlike_training"] == trained.drift(tmp_path)["unlike_training"] == flagged > len(answers) / 2
    right = sum(answer["label"] == answer["path"].split("/")[-2] for answer in answers)
    assert scores["scan"]["accuracy"] == pytest.approx(right / len(answers))
    assert "Do not trust these scores" in caplog.text
    assert scores["simulated"]
