"""`params.yaml` as one strict model."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from neurosweep.cohort.balancing.config import BalanceConfig
from neurosweep.cohort.config import DataConfig
from neurosweep.cohort.expectations.config import ValidateConfig
from neurosweep.cohort.simulation.config import SimulateConfig
from neurosweep.cohort.splitting.config import SplitConfig
from neurosweep.errors import UserError
from neurosweep.imaging.config import PreprocessConfig
from neurosweep.models.config import ModelConfig
from neurosweep.settings import Section
from neurosweep.sweep.config import ResourcesConfig, SweepConfig
from neurosweep.sweep.grid import BASELINE, SECTIONS, Combination, expand, points
from neurosweep.tracking.config import GateConfig, TrackingConfig
from neurosweep.training.config import AugmentConfig, TrainConfig

FORMAT = 1
GRID: dict[str, type[Section]] = {
    "model": ModelConfig,
    "train": TrainConfig,
    "augment": AugmentConfig,
    "balance": BalanceConfig,
}


def _with_axes(section: type[Section]) -> AfterValidator:
    """Check a section at every point of its axes, and fill in its defaults."""

    def check(given: dict[str, Any]) -> dict[str, Any]:
        checked = [section.model_validate(point).model_dump() for point in points(given)]
        values = {key: list(dict.fromkeys(point[key] for point in checked)) for key in section.model_fields}
        return {key: found if len(found) > 1 else found[0] for key, found in values.items()}

    return AfterValidator(check)


class Params(Section, validate_default=True):
    format: Literal[1] = Field(1, description="The version of this study's file formats")
    simulate: SimulateConfig | None = Field(None, description="When set, data.path is filled with simulated scans")
    data: DataConfig = DataConfig()
    preprocess: PreprocessConfig = PreprocessConfig()
    split: SplitConfig = SplitConfig()
    balance: Annotated[dict[str, Any], _with_axes(BalanceConfig)] = {}
    checks: ValidateConfig = ValidateConfig()
    model: Annotated[dict[str, Any], _with_axes(ModelConfig)] = {}
    train: Annotated[dict[str, Any], _with_axes(TrainConfig)] = {}
    augment: Annotated[dict[str, Any], _with_axes(AugmentConfig)] = {}
    sweep: SweepConfig = SweepConfig()
    resources: ResourcesConfig = ResourcesConfig()
    gate: GateConfig = GateConfig()
    tracking: TrackingConfig = TrackingConfig()

    @classmethod
    def checked(cls, given: Any, where: str) -> "Params":
        if isinstance(given, dict) and isinstance(given.get("format"), int) and given["format"] > FORMAT:
            raise UserError(f"{where} has format {given['format']}, and this release reads up to {FORMAT}. Upgrade it.")
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise UserError("\n".join(dict.fromkeys(_explain(each, where) for each in error.errors()))) from None

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.combinations and self.sweep.ensemble > 1 and self.leaky:
            raise UserError("sweep.ensemble needs split.protocol: subject, where all cells validate on the same scans.")
        if self.simulate and self.data.path != "data/raw":
            raise UserError("simulate fills data/raw. To use the scans in data.path, set simulate to null.")
        return self

    @property
    def grid(self) -> dict[str, dict[str, Any]]:
        return {section: getattr(self, section) for section in SECTIONS}

    @cached_property
    def combinations(self) -> list[Combination]:
        return expand(self.grid)

    @property
    def balancers(self) -> list[BalanceConfig]:
        """Those of the grid. The baseline's is among them, so that switching it on leaves the plans as they are."""
        return [*(BalanceConfig(**point) for point in points(self.balance)), BASELINE.balance]

    @property
    def leaky(self) -> bool:
        return self.split.protocol == "paper"


def _explain(error: Any, where: str) -> str:
    key = ".".join(str(part) for part in error["loc"])
    if error["type"] == "value_error":
        problem = str(error["ctx"]["error"])
    elif error["type"] in ("model_type", "dict_type"):
        problem = f"expected lines of `key: value`, but found {error['input'] or 'nothing'}."
    else:
        problem = f"{error['msg']}, not {error['input']!r}."
    return f"{where}, {key}: {problem}" if key else f"{where}: {problem}"
