"""The `train` and `augment` sections of `params.yaml`."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from neurosweep.settings import Catalog, Section

OPTIMIZERS = Catalog(
    "optimizer",
    {name: f"neurosweep.training.optimizers:{name}" for name in ("adam", "adagrad", "adamax", "nadam", "sgd", "adamw")},
)
HEADS = Catalog("head", {name: f"neurosweep.training.heads:{name}" for name in ("logistic", "forest")})


class TrainConfig(Section):
    optimizer: Annotated[str, AfterValidator(OPTIMIZERS.check)] = Field(
        "adam", description=", ".join(OPTIMIZERS.entries)
    )
    rate: float = Field(0.001, gt=0, description="Learning rate")
    batch: int = Field(8, ge=1, description="Images a step")
    epochs: int = Field(50, ge=0, description="0 keeps the network as it was built or loaded")
    precision: Literal["auto", "float32"] = Field(
        "auto", description="auto: steps compute in bfloat16 on a device that has it; or float32"
    )
    momentum: float = Field(0.0, ge=0, lt=1, description="For sgd")
    weight_decay: float = Field(0.0, ge=0, description="Decoupled for adamw, L2 for the others")
    clip: float = Field(0.0, ge=0, description="Largest norm of a step's gradient; 0 for no limit")
    schedule: Literal["constant", "plateau", "cosine"] = Field("constant", description="constant, plateau or cosine")
    plateau_factor: float = Field(0.1, gt=0, lt=1, description="What a plateau multiplies the rate by")
    plateau_patience: int = Field(10, ge=1, description="Epochs without a lower validation loss that make a plateau")
    patience: int = Field(0, ge=0, description="Stop after this many epochs without a lower validation loss; 0 never")
    freeze: int = Field(0, ge=0, description="How many first blocks of a pretrained or loaded network stay fixed")
    blockwise: int = Field(0, ge=0, description="Then fine-tune the top block, the top two, ... up to this many")
    blockwise_epochs: int = Field(5, ge=1, description="Epochs at each depth")
    head: Literal["network", "logistic", "forest"] = Field(
        "network", description="network, logistic or forest: what predicts from the features"
    )
    penalty: float = Field(1.0, gt=0, description="L2 strength of the logistic head, per image")
    trees: int = Field(100, ge=1, description="Size of the forest head")

    @property
    def length(self) -> int:
        """The most entries that a cell's history can have. Fitting a head counts as one."""
        return self.epochs + self.blockwise * self.blockwise_epochs + (self.head != "network")

    def inert(self) -> set[str]:
        """The settings that cannot affect a cell with these settings."""
        stepping = self.epochs > 0 or self.blockwise > 0
        matters = {
            "optimizer rate batch precision weight_decay clip schedule patience": stepping,
            "momentum": stepping and (self.optimizer == "sgd" or ":" in self.optimizer),
            "plateau_factor plateau_patience": stepping and self.schedule == "plateau",
            "freeze": self.epochs > 0,
            "blockwise_epochs": self.blockwise > 0,
            "penalty": self.head == "logistic",
            "trees": self.head == "forest",
        }
        return {name for names, matter in matters.items() if not matter for name in names.split()}


class AugmentConfig(Section):
    enabled: bool = Field(True, description="false switches off all that follows")
    rotation: float = Field(0.0, ge=0, le=180, description="Up to this many degrees either way")
    zoom: float = Field(0.0, ge=0, lt=1, description="Up to this share in or out")
    shift: float = Field(0.0, ge=0, lt=1, description="Up to this share of the image's side")
    shear: float = Field(0.0, ge=0, lt=1, description="Up to this slope")
    flip_horizontal: bool = Field(False, description="Mirror half of the images")
    flip_vertical: bool = Field(False, description="Turn half of the images upside down")
    brightness: float = Field(0.0, ge=0, lt=1, description="Up to this share brighter or darker")

    @property
    def active(self) -> bool:
        return self.enabled and any(self.model_dump(exclude={"enabled"}).values())

    def inert(self) -> set[str]:
        """The settings that cannot affect a cell with these settings."""
        amounts = self.model_dump(exclude={"enabled"})
        return (set() if self.enabled else set(amounts)) | (set() if any(amounts.values()) else {"enabled"})
