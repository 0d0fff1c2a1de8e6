"""The `preprocess` section of `params.yaml`."""

import inspect
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, ValidationError, create_model, field_validator, model_validator

from neurosweep.errors import UserError
from neurosweep.settings import Catalog, Section

_STEPS = "neurosweep.imaging.steps"
STEPS = Catalog(
    "preprocessing step",
    {
        "stretch": f"{_STEPS}.filters:stretch",
        "median": f"{_STEPS}.filters:median",
        "diffuse": f"{_STEPS}.filters:diffuse",
        "smooth": f"{_STEPS}.filters:smooth",
        "strip_otsu": f"{_STEPS}.stripping:strip_otsu",
        "strip_histogram": f"{_STEPS}.stripping:strip_histogram",
        "correct_bias": f"{_STEPS}.bias:correct_bias",
        "segment": f"{_STEPS}.tissues:segment",
        "grey_matter": f"{_STEPS}.tissues:grey_matter",
        "given_grey_matter": f"{_STEPS}.tissues:given_grey_matter",
        "register": f"{_STEPS}.registration:register",
    },
)

Plane = Literal["axial", "coronal", "sagittal"]
Side = Annotated[int, Field(ge=8, le=1024)]
Positions = list[Annotated[float, Field(ge=-120, le=120)]]


class PreprocessConfig(Section):
    size: tuple[Side, Side] = Field((224, 224), description="Height and width in pixels, or one number for both")
    normalize: bool = Field(False, description="Take the scanner's gain out of each scan's slices; on in new studies")
    steps: list[str | dict[str, dict[str, JsonValue]]] = Field(
        [], description="In order; each a name, module:callable, or {name: {option: value}}"
    )
    slices: dict[Plane, Positions] | Literal["hippocampus"] = Field(
        {"axial": [-16.0, -8.0, 0.0, 8.0, 16.0, 24.0]},
        description="For volumes: {plane: [positions in MNI mm]} (axial, coronal, sagittal), or hippocampus",
    )

    @field_validator("size", mode="before")
    @classmethod
    def _square(cls, size: Any) -> Any:
        return size if isinstance(size, list | tuple) else (size, size)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, options in self.calls():
            STEPS.check(name)
            # Reading a step's signature imports SciPy, which settings without options are spared.
            if options and name in STEPS.entries:
                _check_options(name, options)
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


def _check_options(name: str, options: dict[str, Any]) -> None:
    _, *parameters = inspect.signature(STEPS.load(name)).parameters.values()
    fields: dict[str, Any] = {parameter.name: (parameter.annotation, parameter.default) for parameter in parameters}
    try:
        create_model(name, __base__=Section, **fields).model_validate(options, strict=True)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join([name, *map(str, fault["loc"])])
        raise UserError(f"step {where}: {fault['msg'].removeprefix('Value error, ')}") from error
