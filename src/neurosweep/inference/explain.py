"""Heat maps of where a slice speaks for a class. torch and Captum load on the first call."""

from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageOps

from neurosweep.errors import UserError
from neurosweep.models.config import FIXED

if TYPE_CHECKING:
    from torch import Tensor

    from neurosweep.inference.bundle import Bundle

METHODS = ("gradcam", "occlusion")
# The occluding window spans two steps, so a slice takes 11 × 11 forward passes at any size.
_STEPS = 12


def methods(bundle: "Bundle") -> tuple[str, ...]:
    """The methods that apply, the default first. A forest has no gradient, and fixed features are no learned maps."""
    opaque = any(member.forest or member.model.architecture in FIXED for member in bundle.card.members)
    return METHODS[1:] if opaque else METHODS


def explain(bundle: "Bundle", slices: np.ndarray, target: int, method: str | None = None) -> np.ndarray:
    """For uint8 slices (n, H, W), maps (n, H, W) that peak at 1, or are all 0 where nothing speaks for `target`."""
    method = method or methods(bundle)[0]
    if method not in methods(bundle):
        raise UserError(f"This model cannot be explained by {method!r}. Use {' or '.join(methods(bundle))}.")
    if method == "occlusion":
        return _scaled(np.stack([_occlusion(bundle, pixels, target) for pixels in slices]))

    from neurosweep.inference.explain_gradcam import gradcam

    maps = [gradcam(network, slices, lambda logits: _log_odds(logits, target)) for network in bundle.networks()]
    return _scaled(np.mean([_scaled(heat) for heat in maps], axis=0))


def overlay(pixels: np.ndarray, heat: np.ndarray) -> Image.Image:
    """A uint8 slice under its map, which runs from clear through red to yellow."""
    colours = ImageOps.colorize(Image.fromarray(np.uint8(255 * heat)), "darkred", "yellow", mid="orangered")
    opacity = Image.fromarray(np.uint8(170 * heat))
    return Image.composite(colours, Image.fromarray(pixels).convert("RGB"), opacity)


def _occlusion(bundle: "Bundle", pixels: np.ndarray, target: int) -> np.ndarray:
    import torch
    from captum.attr import Occlusion

    def score(batch: "Tensor") -> "Tensor":
        return _log_odds(torch.from_numpy(bundle.forward(batch.numpy())[0]), target)

    height, width = (-(-side // _STEPS) for side in pixels.shape)
    losses = Occlusion(score).attribute(
        torch.tensor(pixels[None], dtype=torch.float32),
        sliding_window_shapes=(2 * height, 2 * width),
        strides=(height, width),
        baselines=torch.tensor(_featureless(pixels, max(height, width))[None], dtype=torch.float32),
        perturbations_per_eval=_STEPS**2,
    )
    # Averaging over one step turns the staircase into ramps.
    smooth = torch.nn.AvgPool2d((height | 1, width | 1), 1, (height // 2, width // 2), count_include_pad=False)
    return smooth(losses)[0].numpy()


def _featureless(pixels: np.ndarray, blur: int) -> np.ndarray:
    """The head blurred within its outline. Black would pass for lost tissue, and grey for tissue outside the head."""
    from scipy.ndimage import gaussian_filter

    bright = pixels > pixels.max() / 10
    head = np.ones_like(bright)
    for turns in range(4):
        head &= np.rot90(np.logical_or.accumulate(np.rot90(bright, turns)), -turns)
    total, share = (gaussian_filter(values.astype(float), blur) for values in (pixels * head, head))
    return np.divide(total, share, out=pixels.astype(float), where=head)


def _log_odds(logits: "Tensor", target: int) -> "Tensor":
    """Unlike a probability this does not saturate, and unlike a logit it ignores what all classes share."""
    others = [index for index in range(logits.shape[1]) if index != target]
    return logits[:, target] - logits[:, others].logsumexp(1)


def _scaled(heat: np.ndarray) -> np.ndarray:
    heat = heat.clip(0)
    return heat / heat.max((1, 2), keepdims=True).clip(1e-12)
