"""Weight files. Reading one never runs code from it."""

import pickle
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from neurosweep.errors import UserError
from neurosweep.files import atomic


def save_weights(state: dict[str, Tensor], path: Path, **metadata: str) -> None:
    """Python writes the bytes, so that a full disk is an OSError."""
    with atomic(path) as scratch:
        scratch.write_bytes(safetensors.torch.save({k: v.contiguous() for k, v in state.items()}, metadata or None))


def read_weights(path: Path) -> dict[str, Tensor]:
    """A state dict from a safetensors file, or from a torch file that holds tensors only."""
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        state = torch.load(path, "cpu", weights_only=True)
    except FileNotFoundError:
        raise UserError(f"model.weights: there is no file {path}.") from None
    except (OSError, RuntimeError, EOFError, LookupError, pickle.UnpicklingError, safetensors.SafetensorError):
        state = None
    if not isinstance(state, dict) or not all(isinstance(value, Tensor) for value in state.values()):
        raise UserError(
            f"model.weights: {path} is not a state dict of tensors. "
            "Give a .safetensors file, or one written by torch.save(model.state_dict(), ...)."
        )
    return state


def fill(module: nn.Module, state: dict[str, Tensor], source: str) -> None:
    """Load every one of the module's tensors, or say what does not fit."""
    try:
        module.load_state_dict(state)
    except RuntimeError as error:
        cause = str(error).splitlines()[1].strip()[:200]
        raise UserError(
            f"The weights in {source} do not fit this network: {cause}\n"
            "Use the model settings and preprocess.size that they were trained with."
        ) from error
