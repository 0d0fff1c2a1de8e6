"""Optimizers with Keras's defaults. Each takes its rate as a tensor, so that a captured step sees it change."""

from typing import Any

import torch
from torch import Tensor, optim

from neurosweep.training.config import TrainConfig

EPSILON = 1e-7
ACCUMULATOR = 0.1


def _options(rate: Tensor, config: TrainConfig) -> dict[str, Any]:
    return {"lr": rate, "eps": EPSILON, "weight_decay": config.weight_decay, "capturable": rate.is_cuda}


def adam(parameters: list[Tensor], rate: Tensor, config: TrainConfig) -> optim.Optimizer:
    return optim.Adam(parameters, fused=True, **_options(rate, config))


def adamw(parameters: list[Tensor], rate: Tensor, config: TrainConfig) -> optim.Optimizer:
    return optim.AdamW(parameters, fused=True, **_options(rate, config))


def adamax(parameters: list[Tensor], rate: Tensor, config: TrainConfig) -> optim.Optimizer:
    return optim.Adamax(parameters, foreach=True, **_options(rate, config))


def nadam(parameters: list[Tensor], rate: Tensor, config: TrainConfig) -> optim.Optimizer:
    return optim.NAdam(parameters, foreach=True, **_options(rate, config))


def sgd(parameters: list[Tensor], rate: Tensor, config: TrainConfig) -> optim.Optimizer:
    return optim.SGD(parameters, rate, momentum=config.momentum, weight_decay=config.weight_decay, fused=True)


def adagrad(parameters: list[Tensor], rate: Tensor, config: TrainConfig) -> optim.Optimizer:
    if rate.is_cuda:
        return CapturableAdagrad(parameters, rate, config.weight_decay)
    return optim.Adagrad(
        parameters,
        rate,
        weight_decay=config.weight_decay,
        initial_accumulator_value=ACCUMULATOR,
        eps=EPSILON,
        fused=True,
    )


class CapturableAdagrad(optim.Optimizer):
    """torch's Adagrad reads its step count on the host, which a CUDA graph cannot do."""

    def __init__(self, parameters: list[Tensor], rate: Tensor, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": rate, "weight_decay": weight_decay})
        for parameter in parameters:
            self.state[parameter]["sum"] = torch.full_like(parameter, ACCUMULATOR)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        parameters = [parameter for parameter in group["params"] if parameter.grad is not None]
        sums = [self.state[parameter]["sum"] for parameter in parameters]
        gradients = torch._foreach_add([p.grad for p in parameters], parameters, alpha=group["weight_decay"])
        torch._foreach_addcmul_(sums, gradients, gradients)
        scales = torch._foreach_sqrt(sums)
        torch._foreach_add_(scales, EPSILON)
        torch._foreach_mul_(gradients, group["lr"])
        torch._foreach_addcdiv_(parameters, gradients, scales, value=-1)
