"""Training throughput of the engine beside a plain PyTorch loop, on one core or on one GPU.

    python benchmarks/engine.py [--size 224] [--batch 8] [--steps 40] [--architecture sepconv]

Both train every optimizer × pooling for one epoch of the same steps, from building the network to the validation
logits. Each side has a process of its own, since the engine changes its process's allocator. It needs no Ray or MLflow.
"""

import argparse
import itertools
import multiprocessing
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import peer
import torch

from neurosweep.models.config import ModelConfig
from neurosweep.models.network import build
from neurosweep.training.config import AugmentConfig, TrainConfig
from neurosweep.training.job import Job
from neurosweep.training.pack import train_pack, tune_process

DEVICE = torch.device("cuda", 0) if torch.cuda.is_available() else torch.device("cpu")
VALIDATION = 16


def data(options):
    count = options.steps * options.batch + VALIDATION
    return np.random.default_rng(0).integers(0, 256, (count, options.size, options.size), np.uint8), np.arange(
        count
    ) % 4


def cells(options):
    return list(itertools.product(peer.OPTIMIZERS, peer.POOLINGS if options.architecture == "sepconv" else [None]))


def plain(options):
    images, labels = data(options)
    images = (images[:, None] / 255).astype(np.float32)
    seconds = []
    for optimizer, pooling in cells(options):
        started = time.perf_counter()
        if options.architecture == "sepconv":
            network = peer.sepconv(options.size, 4, "he_normal", pooling)
        else:
            network = build(ModelConfig(architecture=options.architecture), 4, images.shape[2:])
        network = network.to(DEVICE, memory_format=torch.contiguous_format)
        batches = peer.loader(images[VALIDATION:], labels[VALIDATION:], options.batch, shuffle=True)
        peer.train_epoch(network, peer.OPTIMIZERS[optimizer](network.parameters(), lr=0.001), batches, DEVICE)
        peer.predict(network, peer.loader(images[:VALIDATION], labels[:VALIDATION], 32, shuffle=False), DEVICE)
        seconds.append(time.perf_counter() - started)
    return seconds


def engine(options):
    tune_process()
    images, labels = data(options)
    rows = np.arange(len(labels))
    role = np.where(rows < VALIDATION, "validation", "train")
    columns = {"first": rows, "second": rows[::-1], "weight": 0.1, "label": labels, "cost": 1.0}
    plan = pd.DataFrame(columns | {"role": role, "scan": rows, "subject": rows})
    with tempfile.TemporaryDirectory() as folder:
        jobs = []
        for seed, (optimizer, pooling) in enumerate(cells(options)):
            model = ModelConfig(architecture=options.architecture, initializer="he_normal", pooling=pooling)
            train = TrainConfig(optimizer=optimizer, batch=options.batch, epochs=1)
            jobs.append(Job(model, train, AugmentConfig(), plan, 4, "auc", seed, 1, Path(folder, str(seed))))
        seconds = []
        for pack in [jobs] if DEVICE.type == "cuda" else [[job] for job in jobs]:
            started = time.perf_counter()
            train_pack(pack, torch.from_numpy(images).to(DEVICE))
            seconds += [(time.perf_counter() - started) / len(pack)] * len(pack)
    return seconds


def on_one_core(side, options):
    torch.set_num_threads(1)
    torch.optim.SGD([torch.zeros(1)])  # The first optimizer imports for a second, on both sides alike.
    return side(options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for name, default in {"size": 224, "batch": 8, "steps": 40, "architecture": "sepconv"}.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    options = parser.parse_args()
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        theirs, ours = (
            np.array(pool.apply(on_one_core, (side, options))) * 1000 / options.steps for side in (plain, engine)
        )
    print(f"{options.architecture}, {options.size} px, batch {options.batch}, {DEVICE}: ms a step, plain and engine")
    for cell, a, b in [*zip(cells(options), theirs, ours, strict=True), (("all", ""), theirs.mean(), ours.mean())]:
        print(f"{cell[0]:<8}{cell[1] or '':<8}{a:8.1f}{b:8.1f}{a / b:6.2f}×")
