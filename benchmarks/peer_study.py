"""The peer from raw folder to registered model: imbalanced-learn on pixels, one Tune trial a cell, MLflow logging.

It is handed neurosweep's split and the epochs that each cell was granted, so both do the same training.
"""

import copy
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from neurosweep import Study  # First, since it switches the libraries' telemetry off.
from neurosweep.sweep.cluster import cluster

# isort: split
import mlflow
import numpy as np
import pandas as pd
import peer
import torch
from imblearn.combine import SMOTEENN
from PIL import Image
from ray import tune
from sklearn.metrics import roc_auc_score


def scan_auc(logits, rows):
    scans = pd.DataFrame(logits).groupby(rows["subject"].to_numpy()).mean()
    labels, probabilities = rows.groupby("subject")["y"].first(), torch.tensor(scans.to_numpy()).softmax(1)
    return np.mean([roc_auc_score(labels == k, probabilities[:, k]) for k in labels.unique()])


def trial(config, train, validation, rows, folder, parent):
    torch.set_num_threads(1)
    device, cell = "cuda" if torch.cuda.is_available() else "cpu", config["cell"]
    network = peer.sepconv(train[0].shape[-1], int(train[1].max()) + 1, cell["initializer"], cell["pooling"]).to(device)
    optimizer = peer.OPTIMIZERS[cell["optimizer"]](network.parameters(), lr=0.001)
    mlflow.set_tracking_uri(f"sqlite:///{folder}/mlflow.db")
    mlflow.set_experiment("peer")
    best = -1
    with mlflow.start_run(tags={"mlflow.parentRunId": parent}) as run:
        mlflow.log_params(cell)
        for epoch in range(cell["epochs"]):
            loss = peer.train_epoch(network, optimizer, peer.loader(*train, 8, shuffle=True), device)
            auc = scan_auc(peer.predict(network, peer.loader(*validation, 32, shuffle=False), device), rows)
            mlflow.log_metrics({"loss": loss, "auc": auc}, epoch)
            if auc > best:
                best, kept = auc, copy.deepcopy(network).cpu()
    torch.save(kept, folder / f"{run.info.run_id}.pt")
    return {"auc": best, "run": run.info.run_id, "epochs": cell["epochs"]}


if __name__ == "__main__":
    study, folder = Study(sys.argv[1]), Path(sys.argv[2]).resolve()
    items, size = study.outputs().items, study.params.preprocess.size
    items["y"] = pd.factorize(items["label"], sort=True)[0]
    with ThreadPoolExecutor() as pool:
        pixels = pool.map(lambda file: Image.open(study.root / file).convert("L").resize(size), items["file"])
        images = np.stack(list(pixels))[:, None].astype(np.float32)
    images = (images - images.mean()) / images.std()
    parts = {name: (images[rows.index], rows["y"].to_numpy(copy=True)) for name, rows in items.groupby("split")}
    flat, labels = SMOTEENN(random_state=0).fit_resample(
        parts["train"][0].reshape(-1, size[0] * size[1]), parts["train"][1]
    )
    cells = [
        {axis.partition(".")[2]: value for axis, value in cell.combination.axes.items()}
        | {"epochs": len(cell.record.history)}
        for cell in sorted(study.results().cells, key=lambda cell: -len(cell.record.history))
        if cell.combination.axes
    ]
    folder.mkdir()
    mlflow.set_tracking_uri(f"sqlite:///{folder}/mlflow.db")
    with (
        mlflow.start_run(experiment_id=mlflow.create_experiment("peer", folder.as_uri())) as run,
        cluster(study.params.resources) as scratch,
    ):
        shared = {"train": (flat.reshape(-1, 1, *size), labels), "validation": parts["validation"]}
        shared |= {"rows": items[items["split"] == "validation"], "folder": folder, "parent": run.info.run_id}
        results = tune.Tuner(
            tune.with_resources(
                tune.with_parameters(trial, **shared), {"cpu": 1, "gpu": 0.25 * torch.cuda.is_available()}
            ),
            param_space={"cell": tune.grid_search(cells)},
            tune_config=tune.TuneConfig(reuse_actors=True),
            run_config=tune.RunConfig(storage_path=str(scratch / "tune"), verbose=0),
        ).fit()
        assert not results.errors
        winner = max((each.metrics for each in results), key=lambda metrics: (metrics["epochs"], metrics["auc"]))
        network = torch.load(folder / f"{winner['run']}.pt", weights_only=False).eval()
        test = scan_auc(
            peer.predict(network, peer.loader(*parts["test"], 32, shuffle=False), "cpu"),
            items[items["split"] == "test"],
        )
        mlflow.pytorch.log_model(
            network, name="model", input_example=images[:2], pip_requirements=["torch"], registered_model_name="peer"
        )
    print(f"peer: mean validation AUC {np.mean([each.metrics['auc'] for each in results]):.3f}, test AUC {test:.3f}")
