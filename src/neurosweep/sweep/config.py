"""The `sweep` and `resources` sections of `params.yaml`."""

from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from neurosweep.settings import Section


class SweepConfig(Section):
    seeds: list[NonNegativeInt] = Field([0], min_length=1, description="Each combination is trained once with each")
    metric: Literal["auc", "balanced_accuracy", "accuracy", "f1", "kappa", "loss"] = Field(
        "auc", description="On validation scans; picks each cell's epoch, and the winner"
    )
    rounds: list[PositiveInt] = Field([], description="Successive halving: the epochs after which cells are cut")
    keep: float = Field(0.25, gt=0, le=1, description="The share of combinations that survives a cut")
    baseline: bool = Field(True, description="Also fit a linear model on downsampled images, which can win")
    ensemble: int = Field(0, ge=0, description="Also try the average of this many top combinations")

    @field_validator("seeds", "rounds", mode="before")
    @classmethod
    def _lone_number(cls, given: Any) -> Any:
        return [given] if isinstance(given, int) else given

    @field_validator("seeds", "rounds")
    @classmethod
    def _in_order(cls, numbers: list[int]) -> list[int]:
        return sorted(set(numbers))


class ResourcesConfig(Section):
    cores: PositiveInt | None = Field(None, description="null: all that this process may use")
    threads: PositiveInt = Field(1, description="Cores for each pack")
    pack: PositiveInt | None = Field(None, description="Cells trained side by side; null: 1 on a CPU, 8 on a GPU")
    cache_gb: float = Field(10.0, ge=0, description="Bound on the stored checkpoints and weights of cells")
    checkpoint_seconds: float = Field(20.0, ge=0, description="the least time between a cell's checkpoints")
    storage: str | None = Field(None, description="a shared folder or s3:// URI, for nodes that do not see the study")
