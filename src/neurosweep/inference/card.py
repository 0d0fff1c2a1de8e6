"""`bundle.json`: everything about a model apart from its weights."""

import json
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from neurosweep.errors import UserError
from neurosweep.evaluation.calibration import Calibration
from neurosweep.imaging.config import PreprocessConfig
from neurosweep.models.config import ModelConfig

FORMAT = 1


class Member(BaseModel):
    """One network of the ensemble, stored as `member-<n>.onnx`, `.safetensors` and, with a forest, `.skops`."""

    model: ModelConfig
    forest: bool = False


class Card(BaseModel):
    format: int = FORMAT
    name: str
    classes: list[str]
    apart: dict[str, str] = {}
    """The classes that were trained on but had too few people to be measured, with the reason."""
    preprocess: PreprocessConfig
    sequence: str | None = None
    members: list[Member]
    calibration: dict[Literal["scan", "slice"], Calibration]
    leaky: bool = False
    subject_level: bool = True
    """False when the evidence for who is who was weak, so that its scores may be inflated."""
    simulated: bool = False
    validated: bool = True
    versions: dict[str, str] = {}
    """Hashes of the data, the code and the split that made it."""

    @classmethod
    def read(cls, folder: Path) -> "Card":
        path = folder / "bundle.json"
        if not path.is_file():
            raise UserError(f"{folder} is not a model bundle: it has no bundle.json.")
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            raise UserError(f"{path} has format {stored['format']}, and this release reads up to {FORMAT}. Upgrade it.")
        return cls(**stored)
