"""Every recipe at reduced size on simulated scans: does the served model answer as it did in evaluation?

    python benchmarks/recipes.py FOLDER [RECIPE...]

gm-densenet runs with DenseNet-121, whose weights it downloads.
"""

import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pandas as pd
from measure import NEUROSWEEP

from neurosweep import Study
from neurosweep.workspace.params_file import recipes

SMALL = {"simulate.subjects": 20, "simulate.slices": 4, "preprocess.size": 80, "train.epochs": 1, "split.folds": 1}
VOLUMES = {"simulate.subjects": 15, "simulate.volumes": True, "simulate.voxel": 4}
DENSENET = VOLUMES | {"model.architecture": "timm/densenet121.ra_in1k", "preprocess.size": 64}
FEW = {"simulate.subjects": 15, "simulate.slices": 1, "balance.method": "none"}
REDUCED = {
    "best": {"train.epochs": 0, "split.folds": 2},
    "cad-alz": {"model.width": 32, "train.blockwise_epochs": 1, "split.folds": 2},
    "gm-densenet": DENSENET,
    "gm-densenet-transfer": DENSENET,
    "hybrid": VOLUMES | {"model.width": 256},
    "hybrid-architectures": FEW | {"model.width": 256},
    "sepconv-architectures": FEW,
}


def served_gap(study):
    """The largest difference between a probability in reports/predictions.csv and that from /predict."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    items, gaps = study.outputs().items, []
    command = [NEUROSWEEP, "serve", "--port", str(port), "--model", "challenger", "-C", study.root]
    with subprocess.Popen(command) as server, httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300) as client:
        try:
            while server.poll() is None:
                with suppress(httpx.ConnectError):
                    if client.get("/ping").is_success:
                        break
                time.sleep(0.2)
            for row in pd.read_csv(study.root / "reports/predictions.csv").to_dict("records"):
                files = [
                    ("file", (study.root / f).read_bytes()) for f in items.loc[items["scan"] == row["scan"], "file"]
                ]
                answer = client.post("/predict", files=files).raise_for_status().json()
                gaps += [abs(p - row[f"p({name})"]) for name, p in answer["probabilities"].items()]
        finally:
            server.terminate()
    return max(gaps)


if __name__ == "__main__":
    for name in sys.argv[2:] or recipes():
        root = Path(sys.argv[1]) / name
        if not root.exists():
            Study.init(root, recipe=name, changes=SMALL | {"sweep.baseline": False} | REDUCED.get(name, {}), git=False)
        study = Study(root)
        study.run()
        states = pd.Series([cell.status for cell in study.results().cells]).value_counts().to_dict()
        print(
            f"{name}: cells {states}; winner {study.results().winner}; served gap {served_gap(study):.1e}", flush=True
        )
