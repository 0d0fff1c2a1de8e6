import json
import shutil
import socket
import subprocess
from pathlib import Path

import httpx
import numpy as np
import pytest
from PIL import Image

from neurosweep import UserError, load_model
from neurosweep.cohort.simulation.config import SimulateConfig
from neurosweep.cohort.simulation.heads import simulate
from neurosweep.imaging.image import Image as Scan
from neurosweep.inference.batch import predict_paths


def test_a_second_run_does_nothing(study, cli):
    assert json.loads(cli("run", "-C", study.root, "--json").stdout) == {"stages": []}


def test_leaderboard_prints_the_same_ranking_as_text_and_json(trained, cli):
    rows = json.loads(cli("leaderboard", "-C", trained.root, "--json").stdout)
    text = cli("leaderboard", "-C", trained.root).stdout
    places = [text.index(row["name"]) for row in rows]
    assert places == sorted(places)


def test_predict_answers_per_file_or_per_scan(trained, cli, tmp_path):
    items = trained.outputs().items
    files = [trained.root / file for file in items.loc[items["scan"] == items["scan"][0], "file"]]
    each = json.loads(cli("predict", *files, "-C", trained.root, "--json").stdout)
    assert [answer["path"] for answer in each] == list(map(str, files))
    assert each[0]["probabilities"] == pytest.approx(trained.model().predict(files[0]).probabilities)
    (whole,) = json.loads(
        cli("predict", *files, "--by-scan", "--explain", tmp_path, "-C", trained.root, "--json").stdout
    )
    assert whole["probabilities"] == pytest.approx(trained.model().predict(files).probabilities)
    assert [Image.open(file).mode for file in whole["overlays"]] == ["RGB"] * 2


def test_predict_says_which_inputs_are_unlike_the_training_data(trained, cli, tmp_path):
    usual = trained.root / trained.outputs().items["file"][0]
    Image.open(usual).rotate(180).save(turned := tmp_path / "turned.png")
    answers = predict_paths(trained.model(), [usual, turned])
    assert [answer["unlike_training"] for answer in answers] == [False, True]
    shown = cli("predict", usual, turned, "-C", trained.root).stdout
    assert shown.count("do not trust") == 1
    assert "upside down or on its side. (1 of 2)" in shown


def test_a_loaded_model_answers_after_its_folder_is_gone(study):
    scan = study.root / study.outputs().items["file"][0]
    model = load_model(study.root / "models/bundle")
    shutil.rmtree(model.folder)
    assert model.predict(scan).probabilities == pytest.approx(study.model().predict(scan).probabilities)


def test_predict_keeps_volumes_apart_and_names_them_inside_an_archive(trained, tmp_path):
    simulate(SimulateConfig(subjects=2, volumes=True, voxel=6), tmp_path / "heads")
    volumes = sorted(tmp_path.glob("heads/*/*.nii*"))
    archive = Path(shutil.make_archive(tmp_path / "heads", "zip", tmp_path / "heads"))
    loose, packed = (predict_paths(trained.model(), paths, by_scan=True) for paths in (volumes, [archive]))
    assert [answer["path"] for answer in loose] == list(map(str, volumes))
    assert [answer["path"] for answer in packed] == [str(archive / v.relative_to(tmp_path / "heads")) for v in volumes]
    assert [answer["probabilities"] for answer in packed] == [answer["probabilities"] for answer in loose]


def test_a_scan_of_another_sequence_is_refused(trained):
    with pytest.raises(UserError, match="FLAIR scan, but the model needs T1"):
        trained.model().predict(Scan(np.ones((8, 8, 8), np.float32), np.eye(4), "FLAIR"))


def test_predict_names_every_file_that_it_cannot_read(trained, cli, tmp_path):
    shutil.copy(next(trained.root.glob("data/raw/*/*.png")), tmp_path)
    for name in "[bold]a.png", "b.jpg":
        (tmp_path / name).write_text("not an image")
    message = cli("predict", tmp_path, "-C", trained.root, status=1).stderr
    assert "[bold]a.png" in message and "b.jpg" in message


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["run"], 1, "has no params.yaml"),
        (["init", "s", "--data", "missing"], 1, "missing does not exist"),
        (["init", "s", "--data", "..", "--recipe", "quik"], 1, "inside the data"),
        (["preprocess", ".", "--out", "o", "--recipe", "quik"], 1, "Closest: 'quick'"),
        (["init", "s"], 2, "--data"),
    ],
)
def test_a_mistake_gets_one_message(cli, tmp_path, arguments, status, message):
    assert message in cli(*arguments, status=status, cwd=tmp_path).stderr


def test_ui_prints_a_link_to_the_runs_once_it_answers(study):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen(
        ["neurosweep", "ui", "--port", str(port), "-C", study.root], stdout=subprocess.PIPE, text=True
    ) as ui:
        try:
            link = ui.stdout.readline().split()[-1]
            experiment = link.partition("/experiments/")[2].partition("/runs?workflowType=machine_learning")[0]
            found = httpx.post(
                f"http://127.0.0.1:{port}/api/2.0/mlflow/runs/search", json={"experiment_ids": [experiment]}
            )
            assert len(found.json()["runs"]) == 6
        finally:
            ui.terminate()
    with pytest.raises(httpx.ConnectError):
        httpx.get(link)
