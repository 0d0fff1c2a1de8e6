"""Grad-CAM (Selvaraju et al., 2017) on a network's last feature map, which is found by running the network."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import numpy as np
import torch
from captum.attr import LayerGradCam, LayerGradientXActivation
from torch import Tensor, nn
from torch.nn import functional

from neurosweep.errors import UserError
from neurosweep.models.blocks import find_blocks
from neurosweep.models.library import LibraryModel
from neurosweep.models.network import Network

Grid = Callable[[Tensor], Tensor]
_CHUNK = 8
_LEAST_SIDE = 4
_MOST_EXTRA_TOKENS = 8
# Hooks belong to the network, which a server's threads share.
_HOOKS = threading.Lock()


def gradcam(network: Network, slices: np.ndarray, score: Callable[[Tensor], Tensor]) -> np.ndarray:
    """Signed maps (n, H, W) for uint8 slices (n, H, W), summed over the network's parallel towers."""
    images = torch.tensor(slices[:, None]) / 255
    heat = torch.zeros_like(images)
    grid = partial(_as_grid, size=images.shape[2:], stock=isinstance(network.body, LibraryModel))
    with _HOOKS, torch.enable_grad():
        for tower in getattr(network.body, "towers", [network.body]):
            layer, earlier = _last_map(network, tower, images[:1], grid)
            # Gradients averaged over an earlier map often give a blank or misplaced peak, so there they stay per cell.
            method = LayerGradientXActivation if earlier else LayerGradCam
            attribute = partial(_attribute, method, lambda batch: score(network(batch)), layer, grid)
            cams = torch.cat([attribute(chunk) for chunk in images.split(_CHUNK)])
            # Towers add up by evidence per area, and a finer grid has smaller cells.
            heat += _enlarge(cams, tower, layer, *images.shape[2:]) * cams[0].numel()
    return heat[:, 0].numpy()


def _last_map(network: Network, tower: nn.Module, image: Tensor, grid: Grid) -> tuple[nn.Module, bool]:
    """The last layer whose output is fine enough to show a place, and whether a coarser map follows it."""
    parts = [part for block in find_blocks(tower) for part in block]
    norms = [layer for layer in tower.modules() if isinstance(layer, nn.LayerNorm | nn.RMSNorm)]
    outputs: dict[nn.Module, Tensor] = {}
    with ExitStack() as hooks:
        for layer in parts + norms:
            hooks.enter_context(layer.register_forward_hook(lambda layer, _, output: outputs.update({layer: output})))
        logits = network(image.clone().requires_grad_())
    earlier = False
    for layer, output in reversed(outputs.items()):
        if not isinstance(output, Tensor):
            continue
        side = min(grid(output).shape[2:])
        if output.ndim == 4 and layer in parts:
            if side >= _LEAST_SIDE:
                return layer, earlier
            earlier = True
        elif output.ndim == 3 and side > 1:
            # After a transformer's last attention, only the class token reaches the logits.
            (gradient,) = torch.autograd.grad(logits[0, 0], output, retain_graph=True, materialize_grads=True)
            if grid(gradient).any():
                return layer, earlier
    raise UserError("Grad-CAM found no feature map in this network. Use occlusion.")


def _as_grid(output: Tensor, size: torch.Size, stock: bool) -> Tensor:
    """A view (N, C, h, w) of a map or of a transformer's patch tokens; 1×1 for anything else."""
    height, width = size
    if output.ndim == 4:
        _, first, second, third = output.shape
        # Swin and its relatives keep the channels last.
        last = stock and abs(np.log(first / second * width / height)) < abs(np.log(second / third * width / height))
        return output.permute(0, 3, 1, 2) if last else output
    for patch in range(1, min(size)) if output.ndim == 3 else ():
        rows, columns = height // patch, width // patch
        if 0 <= output.shape[1] - rows * columns <= _MOST_EXTRA_TOKENS:
            return output[:, -rows * columns :].unflatten(1, (rows, columns)).permute(0, 3, 1, 2)
    return output.reshape(len(output), -1, 1, 1)


def _attribute(
    method: type, forward: Callable[[Tensor], Tensor], layer: nn.Module, grid: Grid, images: Tensor
) -> Tensor:
    tap = nn.Identity()

    def through_tap(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        """Captum takes the second axis for the channels, so it watches a tap that is given that layout."""
        routed = output.detach().clone()
        grid(routed).copy_(tap(grid(output.detach().requires_grad_())))
        return routed

    with layer.register_forward_hook(through_tap):
        return method(forward, tap).attribute(images).detach().sum(1, keepdim=True)


def _enlarge(cams: Tensor, tower: nn.Module, last: nn.Module, height: int, width: int) -> Tensor:
    """Put each cell over the centre of the pixels that it sees. Without padding, the cells leave a wide margin."""
    field = stride = 1
    layers = list(tower.modules())
    for layer in layers[: layers.index(last)] + list(last.modules()):
        if isinstance(layer, nn.Conv2d | nn.MaxPool2d | nn.AvgPool2d):
            field += (int(np.max(layer.kernel_size)) - 1) * stride
            stride *= int(np.max(layer.stride))
    rows, columns = cams.shape[2:]
    if (rows, columns) != ((height - field) // stride + 1, (width - field) // stride + 1):
        return functional.interpolate(cams, (height, width), mode="bilinear")
    faded = functional.interpolate(functional.pad(cams, (1, 1, 1, 1)), scale_factor=stride, mode="bilinear")
    start = (field - stride) // 2 - stride
    return functional.pad(faded, (start, width - start - faded.shape[3], start, height - start - faded.shape[2]))
