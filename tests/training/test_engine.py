import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional

from neurosweep.models.network import build
from neurosweep.training.capture import capture
from neurosweep.training.config import OPTIMIZERS
from neurosweep.training.context import CellContext
from neurosweep.training.optimizers import CapturableAdagrad
from neurosweep.training.pack import train_pack
from neurosweep.training.record import WEIGHTS, Record
from neurosweep.training.rows import Rows
from neurosweep.training.step import Stepper

PLAIN = {
    "adam": partial(torch.optim.Adam, lr=0.001, eps=1e-7),
    "adamax": partial(torch.optim.Adamax, lr=0.001, eps=1e-7),
    "nadam": partial(torch.optim.NAdam, lr=0.001, eps=1e-7),
    "adagrad": partial(torch.optim.Adagrad, lr=0.001, eps=1e-7, initial_accumulator_value=0.1),
    "adamw": partial(torch.optim.AdamW, lr=0.001, eps=1e-7, weight_decay=0),
    "sgd": partial(torch.optim.SGD, lr=0.001),
}
RANDOM = {"model": {"initializer": "he_normal"}, "augment": {"rotation": 10, "flip_horizontal": True}}
cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def losses(job):
    return [epoch.metrics["train.loss"] for epoch in Record.read(job.folder).history]


def same_result(a, b):
    first, second = (load_file(job.folder / WEIGHTS) for job in (a, b))
    metrics = [[epoch.metrics for epoch in Record.read(job.folder).history] for job in (a, b)]
    return metrics[0] == metrics[1] and all(torch.equal(first[name], second[name]) for name in first)


def plain_losses(job, images):
    rows = job.plan[job.plan["role"] == "train"]
    first, second = (images.numpy()[rows[name]].astype(float) for name in ("first", "second"))
    blends = (first + rows["weight"].to_numpy()[:, None, None] * (second - first)) / 255
    data = torch.utils.data.TensorDataset(
        torch.tensor(blends[:, None]).float(),
        torch.tensor(rows["label"].to_numpy()),
        torch.tensor(rows["cost"].to_numpy()),
    )
    torch.manual_seed(job.seed)
    network = build(job.model, 3, (76, 76)).to(memory_format=torch.contiguous_format)
    optimizer = PLAIN[job.train.optimizer](network.parameters())
    for epoch in range(job.train.epochs):
        order, total = np.random.default_rng([job.seed, epoch]).permutation(len(rows)), 0
        for x, y, cost in torch.utils.data.DataLoader(data, 8, sampler=order):
            optimizer.zero_grad()
            loss = (functional.cross_entropy(network(x), y, reduction="none") * cost).mean()
            loss.backward()
            optimizer.step()
            total += loss.item() * len(y)
        yield total / len(rows)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=cuda)])
@pytest.mark.parametrize("pooling", ["max", "average"])
@pytest.mark.parametrize("optimizer", OPTIMIZERS.entries)
def test_losses_are_those_of_a_plain_loop(job, images, optimizer, pooling, device):
    model = {"initializer": "he_normal", "pooling": pooling, "dropout": 0, "standardize": False}
    cell = job(model=model, optimizer=optimizer, precision="float32")
    train_pack([cell], images.to(device))
    expected = list(plain_losses(cell, images))
    assert expected[-1] < expected[0]
    assert losses(cell) == pytest.approx(expected, **({"rel": 2e-3} if device == "cpu" else {"abs": 0.1}))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=cuda)])
@pytest.mark.parametrize("pooling", ["max", "average"])
def test_bfloat16_learns_what_float32_learns(job, images, pooling, device, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    model = {"initializer": "he_normal", "pooling": pooling, "dropout": 0}
    mixed, exact = job("mixed", model=model), job("exact", model=model, precision="float32")
    train_pack([mixed, exact], images.to(device))
    assert losses(mixed) != losses(exact)
    assert losses(mixed) == pytest.approx(losses(exact), abs=0.02 if device == "cpu" else 0.1)


def test_a_cells_result_does_not_depend_on_its_pack(job, images):
    alone, packed = job("alone", **RANDOM), job("packed", **RANDOM)
    others = [job("a", seed=1, **RANDOM), job("b", optimizer="nadam", batch=5, epochs=2)]
    train_pack([alone], images)
    train_pack([others[0], packed, others[1]], images)
    assert same_result(alone, packed)
    assert not same_result(alone, others[0])


@pytest.mark.parametrize("optimizer", OPTIMIZERS.entries)
def test_a_resumed_cell_ends_as_one_that_never_paused(job, images, optimizer):
    settings = RANDOM | {"optimizer": optimizer, "momentum": 0.5, "schedule": "cosine"}
    whole, paused = job("whole", **settings), job("paused", **settings)
    train_pack([whole, replace(paused, budget=1)], images)
    first = Record.read(paused.folder).history
    train_pack([paused], images)
    assert Record.read(paused.folder).history[:1] == first
    assert same_result(whole, paused)


def test_a_cell_that_diverges_is_marked_and_leaves_its_pack_alone(job, images):
    wild, calm = job("wild", optimizer="sgd", rate=1e12), job("calm")
    train_pack([wild, calm], images)
    assert [Record.read(cell.folder).state for cell in (wild, calm)] == ["diverged", "finished"]


def test_clipping_bounds_each_step(job, images):
    stepper = stepper_for(job(optimizer="sgd", rate=1, clip=0.01), images)
    before = torch.cat([parameter.detach().flatten() for parameter in stepper.network.parameters()])
    stepper.step(8)
    after = torch.cat([parameter.detach().flatten() for parameter in stepper.network.parameters()])
    assert (after - before).norm() == pytest.approx(0.01, rel=0.01)


def test_a_cell_that_learns_nothing_is_at_chance(job, images):
    idle, busy = job("idle", rate=1e-9), job("busy", epochs=5)
    train_pack([idle, busy], images)
    assert [Record.read(cell.folder).at_chance for cell in (idle, busy)] == [True, False]


def test_capturable_adagrad_is_torchs():
    start = torch.randn(50, generator=torch.Generator().manual_seed(0))
    ours, theirs = start.clone().requires_grad_(), start.clone().requires_grad_()
    optimizers = (
        CapturableAdagrad([ours], torch.tensor(0.1), 0.01),
        PLAIN["adagrad"]([theirs], lr=0.1, weight_decay=0.01),
    )
    for _ in range(5):
        for parameter, optimizer in zip((ours, theirs), optimizers, strict=True):
            optimizer.zero_grad()
            parameter.pow(4).sum().backward()
            optimizer.step()
    torch.testing.assert_close(ours, theirs)


def stepper_for(cell, images):
    torch.manual_seed(0)
    rows = Rows.of(cell.plan[cell.plan["role"] == "train"], images)
    return Stepper(build(cell.model, 3, (76, 76)), rows, cell.train, cell.augment, mixed=False)


@pytest.mark.parametrize("optimizer", OPTIMIZERS.entries)
def test_rehearsing_a_capture_leaves_no_trace(job, images, optimizer):
    cell = job(optimizer=optimizer, momentum=0.5, model={"architecture": "convmixer", "width": 8})
    rehearsed, untouched = stepper_for(cell, images), stepper_for(cell, images)
    assert capture(rehearsed, CellContext(images.device), record=lambda step: step)
    for stepper in rehearsed, untouched:
        stepper.start(torch.arange(27), 0.01)
        for size in stepper.sizes():
            stepper.step(size)
    torch.testing.assert_close(rehearsed.network.state_dict(), untouched.network.state_dict(), rtol=0, atol=0)


def test_a_capture_that_learns_something_else_is_not_used(job, images):
    stepper = stepper_for(job(**RANDOM), images)
    assert capture(stepper, CellContext(images.device), record=lambda step: lambda: stepper.step(4)) is None


def test_the_engine_needs_no_ray_mlflow_or_dvc():
    code = "import sys, neurosweep.training.pack; sys.exit(', '.join({'ray', 'mlflow', 'dvc'} & set(sys.modules)) or 0)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
