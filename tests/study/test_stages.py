import json
import shutil
import subprocess
from contextlib import chdir
from pathlib import Path

import pytest
from dvc.repo import Repo

from neurosweep import Study, UserError
from neurosweep.frames import read_csv
from neurosweep.runner import graph
from neurosweep.tracking.runs import Mirror
from neurosweep.workspace.params_file import change_params, read_yaml

REPOSITORY = Path(__file__).parents[2]


def stale(study):
    graph.sync(study.root, study.params)
    with chdir(study.root), Repo() as repo:
        return set(repo.status())


def shell(study, *command):
    return subprocess.run(command, cwd=study.root, check=True, capture_output=True, text=True).stdout


def test_outputs_are_as_documented(trained):
    splits = read_csv(trained.root / "data/splits.csv")
    assert list(splits)[:4] == ["path", "label", "subject", "split"]
    assert set(splits["split"]) == {"train", "validation", "test"}
    assert splits.groupby("subject")["split"].nunique().max() == 1
    test = json.loads((trained.root / "reports/metrics.json").read_text())["test"]
    assert min(test["scan"]["auc"], test["slice"]["auc"]) > 0.7
    assert set(read_csv(trained.root / "reports/predictions.csv")["subject"]) == set(
        splits.loc[splits["split"] == "test", "subject"]
    )


def test_the_repositorys_root_is_an_up_to_date_study():
    assert read_yaml(REPOSITORY / "dvc.yaml")["stages"] == graph.stages(REPOSITORY, Study(REPOSITORY).params)


def test_a_changed_parameter_makes_only_its_readers_stale(study):
    assert stale(study) == set()
    original = (study.root / "params.yaml").read_text()
    for change, expected in {
        "train.rate=0.01": {"sweep"},
        "balance.smote_k=3": {"balance", "sweep"},
        "checks.min_subjects=4": {"validate"},
        "split.seed=1": {"split", "balance"},
        "data.drop=[AD]": {"ingest"},
        "preprocess.size=40": {"preprocess", "sweep"},
        "resources.cores=1": set(),
        "gate.margin=0.1": set(),
    }.items():
        change_params(study.root / "params.yaml", [change])
        assert stale(study) == expected
        (study.root / "params.yaml").write_text(original)


def test_new_code_makes_its_stage_stale(study, monkeypatch):
    monkeypatch.setitem(graph.REVISIONS, "balance", 99)
    assert stale(study) == {"balance"}


def test_a_users_step_is_run_again_when_its_source_changes(study):
    source = "from dataclasses import replace\ndef step(image):\n    return replace(image, values=image.values * {})\n"
    means = []
    for factor in "0.5", "0.25":
        (study.root / "my_steps.py").write_text(source.format(factor))
        assert study.run("preprocess", {"preprocess.steps": ["my_steps:step"]}) == ["preprocess"]
        means.append(study.outputs().images.mean())
    assert means[1] == pytest.approx(means[0] / 2, rel=0.05)


def test_a_failed_expectation_stops_the_run_and_reaches_mlflow(study, cli):
    done = cli("run", "-C", study.root, "--set", "checks.min_subjects=20", status=1)
    assert "AD" in done.stderr and "14" in done.stderr and "20" in done.stderr
    run = Mirror(study.root, "tiny").find("failed checks")
    assert run.info.status == "FAILED"
    assert run.data.metrics["checks.failed"] >= 1
    assert study.run(changes=["checks.min_subjects=3"]) == ["validate"]


def test_dvc_exp_run_changes_a_parameter(study):
    shell(study, "git", "add", "-A")
    shell(study, "git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "Start")
    shell(study, "git", "config", "user.name", "test")
    shell(study, "git", "config", "user.email", "test@example.org")
    before = study.outputs().items["split"]
    shell(study, "dvc", "exp", "run", "-S", "split.seed=5", "split")
    assert not study.outputs().items["split"].equals(before)


def test_a_growing_cohort_without_git_keeps_people_in_their_split(trained, tmp_path, cli):
    table = read_csv(trained.root / "data/raw/labels.csv")
    early = table["subject"] < sorted(set(table["subject"]))[50]
    for name, rows in {"first": table[early], "second": table[~early]}.items():
        for path in rows["path"]:
            (tmp_path / name / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(trained.root / "data/raw" / path, tmp_path / name / path)
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    cli("init", "s", "--data", "first", "--labels", "first.csv", "--recipe", "quick", "--no-git", cwd=tmp_path)
    study = Study(tmp_path / "s")
    shell(study, "dvc", "repro", "split")
    before = dict(study.outputs().items[["subject", "split"]].to_numpy())
    cli("add", "second", "--labels", "second.csv", "-C", "s", cwd=tmp_path)
    assert study.run("split") == ["ingest", "split"]
    after = dict(study.outputs().items[["subject", "split"]].to_numpy())
    assert (len(before), len(after)) == (50, 75)
    assert before.items() <= after.items()
    assert {path.name for path in study.root.glob("data/*.dvc")} >= {"raw.dvc", "added-1.dvc", "labels.csv.dvc"}
    assert not (study.root / ".git").exists()


def test_a_failed_init_leaves_nothing_and_harms_nothing(trained, tmp_path):
    (tmp_path / "scans.zip").write_text("not a zip")
    with pytest.raises(UserError, match=r"scans\.zip"):
        Study.init(tmp_path / "new", tmp_path / "scans.zip")
    with pytest.raises(UserError, match="no table"):
        Study.init(tmp_path / "new", trained.root / "data/raw", tmp_path / "labels.csv")
    with pytest.raises(UserError, match="already has"):
        Study.init(trained.root, trained.root / "data/raw")
    assert [path.name for path in tmp_path.iterdir()] == ["scans.zip"]


def test_a_study_in_place_copies_nothing(trained, tmp_path):
    data = shutil.copytree(trained.root / "data/raw", tmp_path / "my ${scans}; x")
    study = Study.init(tmp_path / "s", data, recipe="quick", in_place=True)
    assert study.run("ingest") == ["ingest"]
    assert len(study.outputs().manifest) == 150
    assert not list(study.root.rglob("*.png"))
