"""Every kind of file in a study, cut short, emptied and deleted."""

import os
import shutil
import sqlite3
import subprocess

import numpy as np
import pytest

from neurosweep import UserError, load_model
from neurosweep.imaging.config import PreprocessConfig
from neurosweep.imaging.image import Image
from neurosweep.imaging.stack import cached_slices
from neurosweep.service.database import Database
from neurosweep.stages import split

DAMAGE = {
    "truncated": lambda file: os.truncate(file, file.stat().st_size // 2),
    "emptied": lambda file: os.truncate(file, 0),
    "deleted": lambda file: file.unlink(),
}
OUTPUTS = ["data/[fimps]*.*", "reports/*.*", "reports/figures/*", "models/winner/*/*", "models/bundle/*"]
STATE = [".neurosweep/published.json", ".neurosweep/checked", "dvc.lock"]
CELLS = ["record.json", "checkpoint.pt", "weights.safetensors", "logits-*.npz"]
COPIES = [".neurosweep/bundles/*/*", "mlruns/*/models/*/artifacts/artifacts/bundle/*"]


@pytest.fixture(params=DAMAGE)
def damage(request, study):
    def harm(*patterns):
        for pattern in patterns:
            files = [file for file in study.root.glob(pattern) if file.is_file()]
            assert files, pattern
            for file in files:
                DAMAGE[request.param](file)

    harm.kind = request.param
    return harm


def answers(study):
    scan = min(study.root.glob("data/raw/*/*.png"))
    return {
        "leaderboard": lambda: [(row["name"], row["validation"]) for row in study.leaderboard()],
        "evaluation": lambda: study.evaluation()["test"]["scan"]["auc"],
        "champion": lambda: study.model().predict(scan).probabilities,
        "bundle": lambda: load_model(study.root / "models/bundle").predict(scan).probabilities,
        "gate": lambda: study.promote(1)["findings"],
    }


def test_a_damaged_file_changes_no_answer_or_is_named(study, damage):
    asked = answers(study)
    expected = {name: ask() for name, ask in asked.items()}
    for file in (file for pattern in [*OUTPUTS, *STATE, *COPIES, "mlflow.db"] for file in study.root.glob(pattern)):
        if file.suffix == ".png":
            continue
        whole = file.read_bytes()
        damage(str(file.relative_to(study.root)))
        for name, ask in asked.items():
            try:
                assert (name == "gate" and file.parent.name != "data") or ask() == expected[name], (file, name)
            except UserError as error:
                assert file.name in str(error) and str(error).count(".") > 1, (file, name)
        file.write_bytes(whole)


def test_run_makes_again_all_that_can_be_made_again(study, damage):
    asked = answers(study)
    expected = {name: asked[name]() for name in ("leaderboard", "evaluation", "champion", "bundle")}
    cells = [cell.key for cell in study.results().cells_of(study.results().winner)]
    cells += [cell.key for cell in study.results().cells if cell.status == "cut"]
    own = [f".neurosweep/cells/{key}/{name}" for key, name in zip(cells, CELLS[2:] + CELLS[:1], strict=False)]
    damage(*OUTPUTS, *STATE, *own, f".neurosweep/cells/*/{CELLS[1]}", "mlruns/**/*")
    shutil.rmtree(study.root / ".dvc/cache")
    study.run()
    shutil.rmtree(study.root / ".neurosweep/bundles")
    shutil.rmtree(study.root / "models/winner")
    assert {name: asked[name]() for name in expected} == expected
    assert next(study.root.glob("mlruns/*/*/artifacts/index.html")).stat().st_size > 10_000


def test_deleted_artifacts_are_noticed_when_no_stage_is_stale(study):
    import mlflow.pyfunc

    study.run()
    shutil.rmtree(study.root / "mlruns")
    shutil.rmtree(study.root / ".neurosweep/bundles")
    assert study.run() == []
    (stored,) = study.root.glob("mlruns/*/models/*/artifacts/MLmodel")
    assert mlflow.models.Model.load(stored).signature


def test_the_registry_s_history_is_not_replaced(study, damage):
    damage("mlflow.db")
    left = (study.root / "mlflow.db").exists() and (study.root / "mlflow.db").read_bytes()
    with pytest.raises(UserError, match=r"mlflow\.db is (damaged|missing).*Restore it"):
        study.run()
    assert left == ((study.root / "mlflow.db").exists() and (study.root / "mlflow.db").read_bytes())


def test_the_ledger_is_not_replaced_in_silence(study, damage, caplog):
    damage("data/ledger.csv")
    if damage.kind == "deleted":
        split.run(study.outputs())
        assert "ledger.csv is gone" in caplog.text
    else:
        with pytest.raises(UserError, match=r"ledger\.csv is cut short. Restore it"):
            split.run(study.outputs())


@pytest.mark.parametrize("kind", DAMAGE)
def test_the_serving_database_and_processed_volumes_are_made_again(tmp_path, kind):
    volume, config = Image(np.random.default_rng(0).random((20, 20, 20), "f4"), np.diag([9.0, 9, 9, 1])), {"size": 16}
    expected = cached_slices(volume, PreprocessConfig(**config), tmp_path)[0]
    Database(tmp_path / "serving.db").close()
    for file in list(tmp_path.iterdir()):
        DAMAGE[kind](file)
    np.testing.assert_array_equal(cached_slices(volume, PreprocessConfig(**config), tmp_path)[0], expected)
    assert Database(tmp_path / "serving.db")("SELECT count(*) FROM predictions") == [(0,)]
    if kind == "truncated":
        with pytest.raises(sqlite3.DatabaseError):
            sqlite3.connect(tmp_path / ".serving.db.damaged").execute("SELECT * FROM predictions")


def test_a_read_only_study_that_was_moved_predicts_and_serves(study):
    shutil.rmtree(study.root / ".neurosweep/bundles")
    subprocess.run(["chmod", "-R", "a-w", study.root], check=True)
    # Root writes where it likes, unless it gives that right up.
    plain = ["setpriv", "--bounding-set", "-dac_override"] * (os.geteuid() == 0)
    scan = min(study.root.glob("data/raw/AD/*.png"))
    before = {file: file.stat().st_mtime_ns for file in study.root.rglob("*")}
    assert "AD" in subprocess.check_output([*plain, "neurosweep", "predict", scan, "-C", study.root], text=True)
    command = [*plain, "neurosweep", "serve", "--port", "0", "-C", study.root]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            import httpx

            address = server.stderr.readline().split()[-1]
            assert httpx.post(f"{address}/predict", content=scan.read_bytes(), trust_env=False).json()["label"]
        finally:
            server.terminate()
    assert before == {file: file.stat().st_mtime_ns for file in study.root.rglob("*")}
    subprocess.run(["chmod", "-R", "u+w", study.root], check=True)
