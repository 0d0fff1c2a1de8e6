"""`bundle.json`: everything about a model apart from its weights."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from neurosweep.caveats import Caveats
from neurosweep.errors import UserError
from neurosweep.evaluation.calibration import Calibration
from neurosweep.files import digest, file_digest, read, read_json
from neurosweep.imaging.config import PreprocessConfig
from neurosweep.models.config import ModelConfig

FORMAT = 1
REMEDY = "A model needs its whole folder. Copy it again, or in a study type `neurosweep run`."


class Member(BaseModel):
    """One network of the ensemble, stored as `member-<n>.onnx`, `.safetensors` and, with a forest, `.skops`."""

    model: ModelConfig
    forest: bool = False


class Card(Caveats, serialize_by_alias=True, validate_by_name=True):
    """A model's classes, preprocessing, calibration, caveats and origin."""

    format: int = FORMAT
    name: str
    classes: list[str]
    ordered: bool = False
    """Whether the classes are stages, in their order."""
    unmeasured_classes: dict[str, str] = Field({}, alias="apart")
    """The classes that were trained on but had too few people to be measured, with the reason."""
    preprocess: PreprocessConfig
    sequence: str | None = None
    members: list[Member]
    calibration: dict[Literal["scan", "slice"], Calibration]
    validated: bool = True
    versions: dict[str, str] = {}
    """Hashes of the data, the code and the split that made it."""

    @classmethod
    def read(cls, folder: Path) -> "Card":
        path = folder / "bundle.json"
        stored = read(path, read_json, REMEDY)
        if stored["format"] > FORMAT:
            raise UserError(f"{path} has format {stored['format']}, and this release reads up to {FORMAT}. Upgrade it.")
        return cls(**stored)


def bundle_digest(folder: Path) -> str:
    """Names a bundle by all its files."""
    return digest({path.name: file_digest(path) for path in folder.glob("*")})
