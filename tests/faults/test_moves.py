import json
import shutil
import socket
import subprocess

import pytest

import neurosweep
from neurosweep.errors import UserError
from neurosweep.promotion import mirroring
from neurosweep.tracking.store import connect


def test_a_moved_study_lists_and_serves_from_its_own_files(trained, moved):
    shutil.rmtree(moved.root / ".neurosweep/bundles")
    assert moved.run() == []
    assert moved.leaderboard() == trained.leaderboard()
    scan = next((trained.root / "data/raw").rglob("*.png"))
    assert moved.model().predict([scan]).probabilities == trained.model().predict([scan]).probabilities
    version = moved.registry().resolve("champion")
    location = connect(moved.root).get_logged_model(version.model_id).artifact_location
    assert location.startswith(moved.root.as_uri())


def test_a_clone_pulls_the_study_without_training_and_outlasts_a_killed_registration(study, tmp_path, monkeypatch):
    def shell(script, folder):
        subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True)

    shell(
        "dvc remote add -d shelf ../shelf; dvc push; git add -A;"
        "git -c user.name=test -c user.email=test@example.org commit -qm study; git clone -q . ../clone",
        study.root,
    )
    shell("dvc pull", tmp_path / "clone")
    clone = neurosweep.Study(tmp_path / "clone")
    (clone.root / "reports/sweep.json").unlink()  # So that DVC restores the stage from its cache.
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("mlflow.MlflowClient.create_model_version", lambda *_, **__: exit())
        clone.run()
    assert clone.run() == []
    assert not (clone.root / ".neurosweep/cells").exists()
    assert clone.leaderboard() == study.leaderboard()

    (version,) = clone.registry().versions()
    assert version.tags["bundle"] == json.loads((study.root / "reports/registered.json").read_text())["bundle"]
    assert clone.model().card == study.model().card
    client = connect(clone.root)
    experiment = [client.get_experiment_by_name("tiny").experiment_id]
    assert len(client.search_logged_models(experiment)) == 1
    assert len(client.search_runs(experiment)) == len(study.results().cells) + 1


def test_a_tracking_server_that_is_away_only_delays_the_runs(study, monkeypatch, caplog):
    results = study.results().model_copy(update={"key": "0123456789abcdef"})
    live = mirroring.LiveSweep(study.outputs())
    with monkeypatch.context() as patch, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        patch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        patch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        live.publish(results, "RUNNING")
        live.publish(results, "RUNNING")
        with pytest.raises(UserError, match="Nothing is lost"):
            study.run()
    assert caplog.text.count("MLflow cannot be reached") == 1
    live.publish(results, "FINISHED")
    runs = live.mirror.client.search_runs([live.mirror.experiment], f"tags.sweep = '{results.key}'")
    assert [run.info.status for run in runs] == ["FINISHED"] * (len(results.cells) + 1)


def test_dvc_lock_stays_whole_when_writing_it_fails(study, monkeypatch):
    def half(data, file):
        file.write("stages: {")
        raise OSError(28, "No space left on device")

    (study.root / "reports/checks.json").unlink()
    before = (study.root / "dvc.lock").read_text()
    monkeypatch.setattr("dvc.utils.serialize._yaml._dump", half)
    with pytest.raises(UserError, match="No space left"):
        study.run("validate")
    assert (study.root / "dvc.lock").read_text() == before
