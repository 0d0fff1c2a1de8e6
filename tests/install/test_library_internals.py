"""These fail when a library changes a private part that neurosweep relies on."""

import inspect
import sqlite3

from neurosweep.runner import dvc_internals
from neurosweep.tracking import mlflow_internals


def test_dvc_still_masks_ctrl_c_and_writes_in_place():
    from dvc.stage import run
    from dvc.utils.serialize import _common, _yaml

    assert "signal.signal(signal.SIGINT, signal.SIG_IGN)" in inspect.getsource(run)
    assert list(inspect.signature(_common._dump_data).parameters)[:4] == ["path", "data", "dumper", "fs"]
    assert "_dump_data" in inspect.getsource(_common._modify_data) and "_modify_data" in inspect.getsource(_yaml)
    with dvc_internals.patched():
        assert _common._dump_data is dvc_internals._dump_whole


def test_ray_still_starts_its_dashboard_in_one_method():
    from ray._private import node

    source = inspect.getsource(node)
    assert source.count("services.start_api_server(") == source.count("def start_api_server(") == 1


def test_no_path_in_mlflow_s_tables_escapes_a_move(study):
    study.registry()
    mlflow_internals.move_artifacts(study.root / "mlflow.db", study.root.parent / "elsewhere", write=True)
    stored = "\n".join(sqlite3.connect(study.root / "mlflow.db").iterdump())
    assert "/elsewhere/" in stored
    assert "/mlruns" not in stored
