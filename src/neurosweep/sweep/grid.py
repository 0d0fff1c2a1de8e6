"""The grid: in `model`, `train`, `augment` and `balance`, a list in place of a value is an axis."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from neurosweep.cohort.balancing.config import BalanceConfig
from neurosweep.errors import UserError
from neurosweep.models.config import FIXED, ModelConfig
from neurosweep.settings import Section
from neurosweep.training.config import AugmentConfig, TrainConfig

SECTIONS = ("model", "train", "augment", "balance")
MOST_COMBINATIONS = 5000
_AMOUNTS = AugmentConfig.model_fields.keys() - {"enabled"}


class Combination(Section):
    """One value of each axis."""

    name: str
    axes: dict[str, Any] = {}
    model: ModelConfig = ModelConfig()
    train: TrainConfig = TrainConfig()
    augment: AugmentConfig = AugmentConfig()
    balance: BalanceConfig = BalanceConfig()

    def inert(self) -> set[str]:
        names = {f"{section}.{key}" for section in SECTIONS for key in getattr(self, section).inert()}
        if not (self.model.pretrained or self.model.weights):
            names.add("train.freeze")
        if "train.optimizer" in names:
            names |= {"model.dropout", *(f"augment.{key}" for key in AugmentConfig.model_fields)}
            if self.model.architecture in FIXED:
                names.add("model.initializer")
        return names

    def settings(self) -> dict[str, Any]:
        """Every setting that matters to it, as `section.key`."""
        inert = self.inert()
        flat = {f"{section}.{key}": value for section in SECTIONS for key, value in getattr(self, section)}
        return {name: value for name, value in flat.items() if name not in inert}


BASELINE = Combination(
    name="linear baseline",
    model=ModelConfig(architecture="pixels"),
    train=TrainConfig(epochs=0, head="logistic"),
    balance=BalanceConfig(method="class_weights"),
)


def baselines(combinations: Sequence[Combination], leaky: bool) -> list[Combination]:
    """The paper protocol validates on resampled images, so there each balancer has a baseline of its own."""
    plans = {each.balance.name: each.balance for each in combinations} if leaky else {"": BASELINE.balance}
    return [
        BASELINE.model_copy(update={"name": BASELINE.name + f" {name}" * (len(plans) > 1), "balance": balance})
        for name, balance in plans.items()
    ]


def points(settings: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The settings once for each way of choosing a value from every list."""
    choices = {key: value if isinstance(value, list) else [value] for key, value in settings.items()}
    if empty := [key for key, values in choices.items() if not values]:
        raise UserError(f"{empty[0]} is an empty list. Give a value, or a list of values to try.")
    if (count := math.prod(map(len, choices.values()))) > MOST_COMBINATIONS:
        raise UserError(f"the grid has {count:,} combinations, and the limit is {MOST_COMBINATIONS:,}.")
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]


def axes(sections: Mapping[str, Mapping[str, Any]]) -> dict[str, list[Any]]:
    """The settings that have several values, as `section.key`."""
    lists = {f"{s}.{key}": value for s in SECTIONS for key, value in sections[s].items() if isinstance(value, list)}
    return {name: values for name, values in lists.items() if len(values) > 1}


def expand(sections: Mapping[str, Mapping[str, Any]]) -> list[Combination]:
    """The distinct combinations. One that an axis cannot affect appears once; an axis that affects none is refused."""
    varied = axes(sections)
    flat = {f"{section}.{key}": value for section in SECTIONS for key, value in sections[section].items()}
    found: dict[str, Combination] = {}
    for point in points(flat):
        nested = {s: {key: point[f"{s}.{key}"] for key in sections[s]} for s in SECTIONS}
        combination = Combination(name="", **nested)
        if not combination.train.length:
            raise UserError("train.epochs is 0, so nothing would be learned. Raise it, or set train.head.")
        if combination.balance.method == "augment" and not any(nested["augment"][key] for key in _AMOUNTS):
            raise UserError("balance.method is augment, but the augment section changes no image. Set a rotation, say.")
        inert = combination.inert()
        chosen = {name: point[name] for name in varied if name not in inert}
        name = " ".join(_label(axis, value) for axis, value in chosen.items()) or combination.model.architecture
        found.setdefault(name, combination.model_copy(update={"name": name, "axes": chosen}))
    if idle := [name for name in varied if all(name not in combination.axes for combination in found.values())]:
        raise UserError(
            f"{idle[0]} cannot affect a model with these settings, so its cells would be identical. Give it one value."
        )
    return list(found.values())


def _label(axis: str, value: Any) -> str:
    key = axis.partition(".")[2]
    return value if isinstance(value, str) else f"{'augment' if key == 'enabled' else key}={value}".lower()
