from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from neurosweep.models.config import ModelConfig
from neurosweep.training.precision import is_mixed, mixed_precision

CPU = torch.device("cpu")


def check_against_float32(layer, *shape):
    """Returns the layer's output in mixed precision."""
    random = torch.Generator().manual_seed(0)
    for parameter in layer.to(memory_format=torch.channels_last).parameters():
        nn.init.normal_(parameter, generator=random)
    maps = torch.randn(shape, generator=random).to(memory_format=torch.channels_last).requires_grad_()
    exact = layer(maps)
    with mixed_precision(CPU):
        mixed = layer(maps)
    pull, inputs = torch.randn(exact.shape, generator=random), [maps, *layer.parameters()]
    found, wanted = ([out, *torch.autograd.grad(out.float(), inputs, pull)] for out in (mixed, exact))
    for ours, theirs in zip(found, wanted, strict=True):
        assert ours.shape == theirs.shape
        assert (ours - theirs).norm() < 0.02 * theirs.norm()
    return mixed


@settings(max_examples=60)
@given(
    channels=st.sampled_from([6, 16, 40]),
    depthwise=st.booleans(),
    bias=st.booleans(),
    kernel=st.tuples(st.integers(1, 7), st.integers(1, 7)),
    padding=st.tuples(st.integers(0, 3), st.integers(0, 3)),
    size=st.tuples(st.integers(7, 40), st.integers(7, 40)),
)
def test_plain_convolutions_run_in_bfloat16_and_differ_by_rounding(channels, depthwise, bias, kernel, padding, size):
    layer = nn.Conv2d(channels, channels, kernel, padding=padding, groups=channels if depthwise else 1, bias=bias)
    assert check_against_float32(layer, 4, channels, *size).dtype == torch.bfloat16


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.Conv2d(16, 16, 5, dilation=2, groups=16), (4, 16, 48, 48)),
        (nn.Conv2d(72, 16, (5, 3), padding=2, dilation=2), (8, 72, 13, 34)),
        (nn.Conv2d(16, 32, 5, stride=(1, 2), groups=16), (3, 16, 6, 6)),
        (nn.Conv2d(48, 16, 5, stride=4, padding=2), (1, 48, 2, 2)),
    ],
)
def test_convolutions_that_onednn_gets_wrong_stay_in_float32(layer, shape):
    assert check_against_float32(layer, *shape).dtype == torch.float32


@pytest.mark.parametrize("size", [(48, 48), (47, 50), (50, 47)])
@pytest.mark.parametrize("layer", [nn.AvgPool2d(2, 2), nn.AvgPool2d(3, 2), nn.AvgPool2d(2, 2, ceil_mode=True)])
def test_only_plain_halving_takes_a_detour(layer, size):
    detoured = isinstance(check_against_float32(layer, 4, 16, *size).grad_fn, torch.autograd.function.BackwardCFunction)
    assert detoured == (layer.kernel_size == 2 and not layer.ceil_mode)


def test_a_cpu_needs_the_instructions_and_a_known_network(job, monkeypatch):
    own = replace(job(), model=ModelConfig(architecture="mine:network"))
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    assert [is_mixed(cell, CPU) for cell in (job(), job(precision="float32"), own)] == [True, False, False]
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True})
    assert not is_mixed(job(), CPU)
