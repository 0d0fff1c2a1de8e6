import json
import logging
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from neurosweep.inference.bundle import Bundle
from neurosweep.inference.card import bundle_digest
from neurosweep.service.config import ServeConfig
from neurosweep.service.follower import Follower
from neurosweep.tracking.registry import Registry


@pytest.fixture
def register(bundle, tmp_path):
    """Registers the champion again with another temperature, so that its answers can be told apart."""

    def make(registry, temperature, damaged=False, experiment="0", **tags):
        folder = shutil.copytree(bundle.folder, tmp_path / f"bundle-{temperature}")
        card = json.loads((folder / "bundle.json").read_text())
        card["calibration"]["scan"]["temperature"] = temperature
        (folder / "bundle.json").write_text(json.dumps(card))
        if damaged:
            (folder / "member-0.onnx").write_bytes(b"cut short")
        run = registry.client.create_run(experiment).info.run_id
        return registry.register(folder, run, {"bundle": bundle_digest(folder), "gate": "pass"} | tags)

    return make


def move_in_the_ui(registry, version):
    registry.client.set_registered_model_alias(registry.name, "champion", str(version.number))


def test_promotions_and_rollbacks_take_effect_with_no_failed_request(study, register, serve, scans, form, until):
    registry, answers, done = study.registry(), [], threading.Event()
    second, refused = register(registry, 9), register(registry, 8, gate="fail")
    with serve("-C", study.root) as server, ThreadPoolExecutor() as senders:

        def send():
            for _ in range(5000):
                answers.append(
                    server.post("/predict?scan_id=patient-17", files=form(scans[0])).raise_for_status().json()
                )
                if done.wait(0.05):
                    return

        def serving(version):
            return until(lambda: answers and answers[-1]["model_version"] == str(version))

        sending = [senders.submit(send) for _ in range(2)]
        try:
            serving(1)
            move_in_the_ui(registry, second)
            serving(2)
            until(lambda: registry.client.get_registered_model("tiny").tags["champions"] == "[1, 2]")
            move_in_the_ui(registry, refused)
            until(lambda: 'neurosweep_reload_problem{reason="refused"} 1.0' in server.get("/metrics").text)
            assert study.rollback() == 2
            until(lambda: server.get("/status").json()["reload_problem"] is None)
            assert study.rollback() == 1
            serving(1)
        finally:
            done.set()
        for each in sending:
            each.result()
    expected = {str(n): Bundle(registry.folder(registry.resolve(n))).predict(scans[0]).probabilities for n in (1, 2)}
    for answer in answers:
        assert answer["probabilities"] == pytest.approx(expected[answer["model_version"]], abs=1e-6)
    assert "on version 3, but the gate's verdict on it is fail. Version 2 keeps serving." in server.log.read_text()
    kept = b"".join(file.read_bytes() for file in [server.log, *(study.root / ".neurosweep/serving").iterdir()])
    assert b"patient-17" not in kept
    assert scans[0][0].stem.encode() not in kept


def test_the_old_version_serves_while_the_new_cannot(study, register, tmp_path, caplog):
    registry, config = study.registry(), ServeConfig(tmp_path)
    follower = Follower(registry, "champion", config)
    move_in_the_ui(registry, register(registry, 9, damaged=True))
    with caplog.at_level(logging.WARNING):
        follower.poll()
        follower.poll()
    assert (follower.model.version, follower.problem.reason) == ("1", "load")
    assert caplog.text.count("Version 2 cannot be loaded") == 1

    move_in_the_ui(registry, register(registry, 8, leaky=True, forced="please"))
    restarted = Follower(registry, "champion", config)
    assert (restarted.model.version, restarted.problem.reason) == ("1", "refused")
    assert Follower(registry, "3", config).model.version == "3"


def test_a_remote_registry_needs_no_study_and_may_go_away(
    register, launch, serve, until, free_port, tmp_path, monkeypatch, scans, form, study
):
    port, root = free_port(), tmp_path / "elsewhere"
    root.mkdir()
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    study.registry().client.create_experiment("remote", "mlflow-artifacts:/remote")
    store = [
        "--backend-store-uri",
        f"sqlite:///{study.root / 'mlflow.db'}",
        "--artifacts-destination",
        tmp_path / "kept",
    ]
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1, *store]
    with ExitStack() as away:
        away.enter_context(launch(*command, cwd=tmp_path))
        until(lambda: httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        registry = Registry(tmp_path, "remote")
        registry.set_champion(
            register(registry, 9, experiment=registry.client.get_experiment_by_name("remote").experiment_id)
        )
        with serve("--name", "remote", cwd=root) as server:
            away.close()
            until(lambda: server.get("/status").json()["reload_problem"] == "registry")
            assert server.post("/predict", files=form(scans[0])).json()["model_version"] == "1"
    assert "The registry gave no answer" in server.log.read_text()
    assert list((tmp_path / "kept").rglob("reference.npz"))
