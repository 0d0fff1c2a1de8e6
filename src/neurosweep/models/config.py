"""The `model:` section, and the tables of architectures, initializers and poolings."""

from typing import Literal, Self

from pydantic import Field, model_validator

from neurosweep.errors import UserError
from neurosweep.settings import Catalog, Section

ARCHITECTURES = Catalog(
    "architecture",
    {
        "sepconv": "neurosweep.models.sepconv:sepconv",
        "plainconv": "neurosweep.models.sepconv:plainconv",
        "altpool": "neurosweep.models.altpool:altpool",
        "convmixer": "neurosweep.models.convmixer:convmixer",
        "hybrid": "neurosweep.models.hybrid:Hybrid",
        "lenet": "neurosweep.models.lenet:lenet",
        "pixels": "neurosweep.models.pixels:pixels",
        "tissue": "neurosweep.models.tissue:tissue",
    },
)
INITIALIZERS = Catalog(
    "initializer",
    {
        name: f"neurosweep.models.initializers:{name}"
        for name in ("glorot_normal", "glorot_uniform", "he_normal", "he_uniform")
    },
)
POOLINGS = Catalog(
    "pooling",
    {
        "max": "neurosweep.models.pooling:maximum",
        "average": "neurosweep.models.pooling:average",
        "alternating": "neurosweep.models.pooling:alternating",
    },
)
LIBRARIES = ("timm/", "torchvision/")
FIXED = ("pixels", "tissue")
"""The architectures whose only parameters are the head's."""
_UNREAD = {"convmixer": {"pooling"}, **{name: {"pooling", "width", "channels"} for name in FIXED}}


def check_architecture(name: str) -> str:
    try:
        return name if name.startswith(LIBRARIES) else ARCHITECTURES.check(name)
    except UserError as error:
        raise UserError(f"{error} Library models are timm/NAME and torchvision/NAME.") from None


class ModelConfig(Section):
    architecture: str = Field(
        default="sepconv",
        description=f"{', '.join(ARCHITECTURES.entries)}, timm/NAME, torchvision/NAME or module:callable",
    )
    initializer: str | None = Field(
        default=None, description=f"{', '.join(INITIALIZERS.entries)}; null: the network's own"
    )
    pooling: str | None = Field(default=None, description=f"{', '.join(POOLINGS.entries)}; null: the network's own")
    dropout: float | None = Field(
        default=None, ge=0, lt=1, description="Share of features dropped; null: the network's own"
    )
    width: int | None = Field(
        default=None, ge=1, description="Hidden dense units, or ConvMixer's channels; null: its own"
    )
    channels: Literal[1, 3] = Field(default=1, description="3 repeats the grey image, as the papers' networks read it")
    pretrained: bool = Field(default=False, description="Download the published weights of a timm or torchvision model")
    weights: str | None = Field(
        default=None, description="Start from this file: published weights, or an earlier run's"
    )
    standardize: bool = Field(default=True, description="Scale inputs by the training images' mean and deviation")

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        check_architecture(self.architecture)
        for catalog, name in ((INITIALIZERS, self.initializer), (POOLINGS, self.pooling)):
            if name is not None:
                catalog.check(name)
        if self.pretrained and not self.weights and self.architecture in ARCHITECTURES.entries:
            raise UserError(
                f"{self.architecture!r} has no published weights. Set pretrained to false, "
                "or give an earlier run's weights in model.weights."
            )
        return self

    @property
    def from_library(self) -> bool:
        return self.architecture.startswith(LIBRARIES)

    def callables(self) -> list[str]:
        """The user's own `module:callable` names."""
        names = (None if self.from_library else self.architecture, self.initializer, self.pooling)
        return [name for name in names if name and ":" in name]

    def inert(self) -> set[str]:
        """The fields that cannot affect this model."""
        fields = {"pooling", "width", "channels"} if self.from_library else set(_UNREAD.get(self.architecture, ()))
        if self.pretrained or self.weights:
            fields.add("initializer")
        if self.weights:
            fields.add("pretrained")
        return fields
