"""Training throughput of the engine beside a plain PyTorch loop, on every core or on one GPU.

    python benchmarks/engine.py [--size 224] [--batch 8] [--steps 40] [--architecture sepconv] [--cells 32]
        [--precision auto] [--processes N]

Both train the grid's cells for one epoch of the same steps, from building the network to the validation logits. They
take turns, eight cells at a time, so that a busy machine slows both. Each side has its own processes, since the engine
changes their allocator. On a GPU the engine has one, and `--processes` is the plain side's:
try a few, and quote the best. It needs no Ray or MLflow.
"""

import argparse
import itertools
import multiprocessing
import os
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import peer
import torch

from neurosweep.models.config import ModelConfig
from neurosweep.models.network import build
from neurosweep.sweep.packs import GPU_PACK
from neurosweep.training.config import AugmentConfig, TrainConfig
from neurosweep.training.job import Job
from neurosweep.training.pack import train_pack, tune_process

DEVICE = torch.device("cuda", 0) if torch.cuda.is_available() else torch.device("cpu")
VALIDATION = 16


@cache
def data(count, size, scaled=False):
    images = np.random.default_rng(0).integers(0, 256, (count + VALIDATION, size, size), np.uint8)
    return (images[:, None] / np.float32(255) if scaled else images), np.arange(len(images)) % 4


def plain(options, cell):
    images, labels = data(options.steps * options.batch, options.size, scaled=True)
    initializer, optimizer, pooling = cell
    if options.architecture == "sepconv":
        network = peer.sepconv(options.size, 4, initializer, pooling)
    else:
        network = build(ModelConfig(architecture=options.architecture, pooling=pooling), 4, images.shape[2:])
    network = network.to(DEVICE, memory_format=torch.contiguous_format)
    batches = peer.loader(images[VALIDATION:], labels[VALIDATION:], options.batch, shuffle=True)
    peer.train_epoch(network, peer.OPTIMIZERS[optimizer](network.parameters(), lr=0.001), batches, DEVICE)
    peer.predict(network, peer.loader(images[:VALIDATION], labels[:VALIDATION], 32, shuffle=False), DEVICE)


def engine(options, cells):
    tune_process()
    images, labels = data(options.steps * options.batch, options.size)
    rows = np.arange(len(labels))
    role = np.where(rows < VALIDATION, "validation", "train")
    columns = {"first": rows, "second": rows[::-1], "weight": 0.1, "label": labels, "cost": 1.0}
    plan = pd.DataFrame(columns | {"role": role, "scan": rows, "subject": rows})
    with tempfile.TemporaryDirectory() as folder:
        jobs = []
        for seed, (initializer, optimizer, pooling) in enumerate(cells):
            model = ModelConfig(architecture=options.architecture, initializer=initializer, pooling=pooling)
            train = TrainConfig(optimizer=optimizer, batch=options.batch, epochs=1, precision=options.precision)
            jobs.append(Job(model, train, AugmentConfig(), plan, 4, "auc", seed, 1, Path(folder, str(seed))))
        train_pack(jobs, torch.from_numpy(images).to(DEVICE))


def start(ready):
    torch.set_num_threads(1)
    torch.optim.SGD([torch.zeros(1)])  # The first optimizer imports for a second, on both sides alike.
    ready.wait()


def timed(pool, work, items):
    started = time.perf_counter()
    pool.map(work, items, chunksize=1)
    return time.perf_counter() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    defaults = {"size": 224, "batch": 8, "steps": 40, "architecture": "sepconv", "cells": 32, "precision": "auto"}
    for name, default in (defaults | {"processes": os.cpu_count()}).items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    options = parser.parse_args()
    grid = list(itertools.product(peer.INITIALIZERS, peer.OPTIMIZERS, peer.POOLINGS))[: options.cells]
    spawn, gpu = multiprocessing.get_context("spawn"), DEVICE.type == "cuda"
    counts = options.processes, 1 if gpu else options.processes
    ready, seconds = spawn.Barrier(sum(counts) + 1), []
    with spawn.Pool(counts[0], start, [ready]) as theirs, spawn.Pool(counts[1], start, [ready]) as ours:
        ready.wait()
        for cells in (grid[first : first + GPU_PACK] for first in range(0, len(grid), GPU_PACK)):
            packs = [cells] if gpu else [[cell] for cell in cells]
            seconds.append(
                [timed(theirs, partial(plain, options), cells), timed(ours, partial(engine, options), packs)]
            )
    before, after = len(grid) * options.steps * options.batch / np.sum(seconds, axis=0)
    print(
        f"{options.architecture}, {options.size} px, batch {options.batch}, {options.precision}, {DEVICE}: "
        f"{before:.0f} images a second plain, {after:.0f} in the engine, {after / before:.2f}×; "
        f"by turn {', '.join(f'{a / b:.2f}' for a, b in seconds)}"
    )
