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
        for parameter in (parameter for parameter in group["params"] if parameter.grad is not None):
            gradient = parameter.grad.add(parameter, alpha=group["weight_decay"])
            squares = self.state[parameter]["sum"].addcmul_(gradient, gradient)
            parameter.addcdiv_(gradient * group["lr"], squares.sqrt().add_(EPSILON), value=-1)
