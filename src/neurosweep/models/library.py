"""Any timm or torchvision classifier as a body. Each library is imported only when one of its models is named."""

import re
from pathlib import Path
from statistics import fmean
from typing import Any

from torch import Tensor, nn

from neurosweep.errors import UserError, closest
from neurosweep.models.config import ModelConfig
from neurosweep.models.layers import dropout
from neurosweep.models.pooling import AreaPool
from neurosweep.models.weights import fill, read_weights

Scaling = tuple[float, float]


class LibraryModel(nn.Module):
    """A stock model without its last layer, reading the grey image as three equal colours.

    `scaling` is the input mean and deviation that its published weights expect.
    """

    def __init__(self, config: ModelConfig, size: tuple[int, int]) -> None:
        super().__init__()
        library, name = config.architecture.split("/", 1)
        self.model, scaling = (_timm if library == "timm" else _torchvision)(name, config, size)
        self.scaling = scaling if config.pretrained or config.weights else (0.0, 1.0)
        self.dropout = dropout(config)

    def forward(self, images: Tensor) -> Tensor:
        return self.dropout(self.model(images.expand(-1, 3, -1, -1)))


def _timm(name: str, config: ModelConfig, size: tuple[int, int]) -> tuple[nn.Module, Scaling]:
    import timm

    if not timm.is_model(name) or ("." in name and name not in timm.list_pretrained()):
        raise _unknown("timm", name, timm.list_pretrained() if "." in name else timm.list_models())
    published = timm.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    options: dict[str, Any] = {"img_size": size} if published.fixed_input_size else {}
    if config.weights:
        state = read_weights(Path(config.weights))
        heads = [published.classifier] if isinstance(published.classifier, str) else published.classifier or []
        classes = next((len(state[f"{head}.weight"]) for head in heads if f"{head}.weight" in state), 0)
        options["pretrained_cfg_overlay"] = {"file": config.weights, "num_classes": classes, "custom_load": False}
    trained = config.pretrained or bool(config.weights)
    try:
        # Asked for other classes than the weights have, timm would leave any missing tensor random without a word.
        model = timm.create_model(name, pretrained=trained, **options)
        model.reset_classifier(0)
    except Exception as error:  # The hub's client, its HTTP library and each model's loader all raise their own.
        if trained:
            raise _no_weights(config, error) from error
        raise UserError(f"{config.architecture} cannot be built for {size[0]}×{size[1]} images: {error}") from error
    if name.startswith("vgg"):
        # timm stretches a map under 7×7 by adaptive pooling, which ONNX lacks.
        stretch = AreaPool((max(7, size[0] // 32), max(7, size[1] // 32)))
        model.pre_logits.register_forward_pre_hook(lambda _, inputs: stretch(*inputs))
    return model, (fmean(model.pretrained_cfg["mean"]), fmean(model.pretrained_cfg["std"]))


def _torchvision(name: str, config: ModelConfig, size: tuple[int, int]) -> tuple[nn.Module, Scaling]:
    from torchvision import models

    if name not in models.list_models(models):
        raise _unknown("torchvision", name, models.list_models(models))
    options: dict[str, Any] = {}
    if name in ("googlenet", "inception_v3"):
        options = {"aux_logits": False, "init_weights": False, "transform_input": True}
    elif name.startswith("vit_"):
        options = {"image_size": size[0]}
    try:
        model = models.get_model(name, **options)
    except AssertionError as error:
        raise UserError(f"{config.architecture} cannot be built for {size[0]}×{size[1]} images: {error}") from error
    last = [path for path, layer in model.named_modules() if isinstance(layer, nn.Linear | nn.Conv2d)][-1]
    model.set_submodule(last, nn.Identity())
    pool = getattr(model, "avgpool", None)
    if isinstance(pool, nn.AdaptiveAvgPool2d) and pool.output_size not in (1, (1, 1)):
        model.avgpool = AreaPool(pool.output_size)  # type: ignore[arg-type]

    published = models.get_model_weights(name).DEFAULT
    if config.pretrained or config.weights:
        try:
            state = (
                read_weights(Path(config.weights)) if config.weights else published.get_state_dict(weights_only=True)
            )
        except (OSError, RuntimeError) as error:
            raise _no_weights(config, error) from error
        # The published DenseNet files still spell `norm1` as `norm.1`.
        state = {re.sub(r"(denselayer\d+\.\w+)\.(\d)", r"\1\2", key): value for key, value in state.items()}
        kept = {key: value for key, value in state.items() if not key.startswith((f"{last}.", "aux", "AuxLogits"))}
        fill(model, kept, config.weights or published.url)
    return model, (fmean(published.transforms().mean), fmean(published.transforms().std))


def _unknown(library: str, name: str, names: list[str]) -> UserError:
    return UserError(f"model.architecture: {library} has no model {name!r}. {closest(name, names)}")


def _no_weights(config: ModelConfig, error: Exception) -> UserError:
    cause = " ".join(str(error).split())[:200]
    if config.weights:
        return UserError(f"The weights in {config.weights} do not fit {config.architecture}: {cause}")
    return UserError(
        f"The pretrained weights of {config.architecture} could not be fetched ({cause}). Download them elsewhere "
        "and give the file in model.weights, or set model.pretrained to false to train from scratch."
    )
