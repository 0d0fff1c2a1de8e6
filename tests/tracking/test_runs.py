import pytest

from neurosweep.promotion.mirroring import publish
from neurosweep.tracking.runs import Mirror
from neurosweep.workspace.params_file import read_yaml


def runs(study):
    mirror = Mirror(study.root, "tiny")
    return mirror.client, {run.info.run_name: run for run in mirror.client.search_runs([mirror.experiment])}


def test_each_cell_is_one_child_with_its_settings_and_epochs(trained):
    client, found = runs(trained)
    results = trained.results()
    parent = found.pop(f"sweep {results.key[:6]}")
    assert set(found) == {cell.name for cell in results.cells}
    raw = read_yaml(trained.root / "dvc.lock")["stages"]["simulate"]["outs"][0]["md5"]
    for cell in results.cells:
        run = found[cell.name]
        assert (run.info.status, run.data.tags["mlflow.parentRunId"]) == ("FINISHED", parent.info.run_id)
        assert run.data.params["model.architecture"] == cell.combination.model.architecture
        assert (run.data.params["data.hash"], run.data.params["code.version"][:2]) == (raw, "0.")
        logged = sorted((each.step, each.value) for each in client.get_metric_history(run.info.run_id, "val.loss"))
        assert logged == [(n, pytest.approx(e.metrics["val.loss"])) for n, e in enumerate(cell.record.history, 1)]
    assert [name for name, run in found.items() if "test.scan.auc" in run.data.metrics] == [results.winner]
    assert {"checks.json", "index.html"} <= {each.path for each in client.list_artifacts(parent.info.run_id)}


def test_publishing_again_changes_nothing(study):
    def state():
        return {name: (run.data.metrics, run.data.params) for name, run in runs(study)[1].items()}

    before, ids = state(), {run.info.run_id for run in runs(study)[1].values()}
    publish(study.outputs())
    assert {run.info.run_id for run in runs(study)[1].values()} == ids
    assert state() == before
    assert [version.number for version in study.registry().versions()] == [1]
