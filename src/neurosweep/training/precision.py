"""Computing a step in bfloat16, with detours around the CPU kernels that are wrong or slow in it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from neurosweep.training.job import Job


def is_mixed(job: Job, device: torch.device) -> bool:
    """Only where the device has instructions for bfloat16. On a CPU, users' modules may call kernels untried in it."""
    if job.train.precision == "float32":
        return False
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16")) and not job.model.callables()


@contextmanager
def mixed_precision(device: torch.device) -> Iterator[None]:
    """For a forward pass. Weights, the loss and the optimizer's state stay in float32."""
    # Autocast's weight cache would go stale inside a graph.
    autocast = torch.autocast(device.type, torch.bfloat16, cache_enabled=False)
    with autocast, _Detours() if device.type == "cpu" else nullcontext():
        yield


class _Detours(TorchFunctionMode):
    """Reroutes calls as they are made, so the networks stay plain, and those of libraries gain too."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.conv2d and not kwargs and _is_plain(args):
            maps, weight, bias, _, padding, _, groups = args
            if 1 < groups == maps.shape[1] == len(weight) and weight.shape[3] > 3:
                return _Depthwise.apply(maps, weight, bias, padding)
        elif func.__name__.startswith("conv"):
            with torch.autocast("cpu", enabled=False):
                return func(*(arg.float() if torch.is_tensor(arg) else arg for arg in args), **kwargs or {})
        elif func is functional.avg_pool2d and not kwargs and _is_halving(args):
            return _Halve.apply(args[0])
        return func(*args, **kwargs or {})


def _is_plain(args: Sequence[Any]) -> bool:
    """With a stride, a dilation or a map smaller than the kernel, oneDNN's bfloat16 gradients can be garbage."""
    match args:
        case (maps, weight, _, (1, 1), (int(), int()), (1, 1), _):
            return maps.ndim == 4 and min(maps.shape[2:]) >= max(weight.shape[2:])
    return False


def _is_halving(args: Sequence[Any]) -> bool:
    """As `nn.AvgPool2d(2, 2)` calls it. Small maps would not repay the detour."""
    return tuple(args[1:]) == (2, 2, 0, False, True, None) and args[0].ndim == 4 and args[0].numel() > 2**17


class _Depthwise(torch.autograd.Function):
    """oneDNN has no fast kernel for the weights' gradient of a depthwise convolution wider than 3."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor, weight: Tensor, bias: Tensor | None, padding: tuple[int, int]) -> Tensor:
        maps, weight, ctx.padding = maps.bfloat16(), weight.bfloat16(), padding
        ctx.save_for_backward(maps, weight)
        return functional.conv2d(maps, weight, bias, padding=padding, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        maps, weight = ctx.saved_tensors
        images, channels, *size = maps.shape
        wanted = [ctx.needs_input_grad[0], False, ctx.needs_input_grad[2]]
        by_maps, _, by_bias = torch.ops.aten.convolution_backward(
            grad, maps, weight, [channels], [1, 1], ctx.padding, [1, 1], False, [0, 0], channels, wanted
        )
        # That gradient is itself a depthwise convolution: of each image's channel with its own output gradient.
        stacked = maps.permute(2, 3, 0, 1).reshape(1, *size, -1).permute(0, 3, 1, 2)
        kernels = grad.reshape(-1, 1, *grad.shape[2:])
        each = functional.conv2d(stacked, kernels, padding=ctx.padding, groups=len(kernels))
        return by_maps, each.reshape(images, *weight.shape).sum(0), by_bias, None


class _Halve(torch.autograd.Function):
    """2×2 average pooling, as a convolution forwards and an enlargement backwards, which are several times faster."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor) -> Tensor:
        _, channels, height, width = maps.shape
        ctx.rest = 0, width % 2, 0, height % 2
        return functional.conv2d(maps, maps.new_full((channels, 1, 2, 2), 0.25), stride=2, groups=channels)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        spread = functional.interpolate(grad * 0.25, scale_factor=2)
        return functional.pad(spread, ctx.rest) if any(ctx.rest) else spread
