"""The `preprocess` section of `params.yaml`."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from neurosweep.errors import UserError
from neurosweep.settings import Catalog, Section

STEPS = Catalog("preprocessing step", {})

Plane = Literal["axial", "coronal", "sagittal"]
Side = Annotated[int, Field(ge=8, le=1024)]
Positions = list[Annotated[float, Field(ge=-120, le=120)]]


class PreprocessConfig(Section):
    size: tuple[Side, Side] = Field((224, 224), description="Height and width in pixels, or one number for both")
    steps: list[str | dict[str, dict[str, JsonValue]]] = Field(
        [], description="In order; each a name, module:callable, or {name: {option: value}}"
    )
    slices: dict[Plane, Positions] | Literal["hippocampus"] = Field(
        {"axial": [-16, -8, 0, 8, 16, 24]},
        description="For volumes: {plane: [positions in MNI mm]} (axial, coronal, sagittal), or hippocampus",
    )

    @field_validator("size", mode="before")
    @classmethod
    def _square(cls, size: Any) -> Any:
        return size if isinstance(size, list | tuple) else (size, size)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, _ in self.calls():
            STEPS.check(name)
        if not self.cuts():
            raise UserError("slices names no position. Give at least one, such as {axial: [0]}.")
        return self

    def calls(self) -> list[tuple[str, dict[str, Any]]]:
        """Each step's name and options."""
        return [call for step in self.steps for call in ({step: {}} if isinstance(step, str) else step).items()]

    def cuts(self) -> list[tuple[Plane, float]]:
        """The plane and position of each slice of a volume."""
        if self.slices == "hippocampus":
            return [("coronal", -20)]
        return [(plane, position) for plane in sorted(self.slices) for position in self.slices[plane]]

    def callables(self) -> list[str]:
        """The steps that are users' own code."""
        return [name for name, _ in self.calls() if name not in STEPS.entries]
