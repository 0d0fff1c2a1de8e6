"""A loaded model, from uploaded files to an answer."""

import io
import secrets
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from joblib import cpu_count
from pydantic import BaseModel, Field

from neurosweep.errors import UserError
from neurosweep.imaging.config import STEPS
from neurosweep.inference.bundle import Bundle, Scan
from neurosweep.inference.drift.reference import Reference
from neurosweep.inference.explain import explain, overlay
from neurosweep.service.config import ServeConfig

EXPLAINED = 6
_MOST_THREADS = 4


class Answer(BaseModel):
    id: str = Field(description="Post the true label against this later")
    label: str = Field(description="The class at the model's operating point, which weighs all classes evenly")
    probabilities: dict[str, float] = Field(description="Calibrated, for the scan as a whole")
    model_version: str = Field(description="The registered version that answered, or a bare bundle's digest")
    slices: int = Field(description="How many slices the answer rests on")
    lone_slice: bool = Field(description="One slice is weaker evidence than a scan")
    unlike_training: bool = Field(description="When true, do not trust the answer")
    warnings: list[str] = Field(description="Why the input is unlike the training data, and the model's own caveats")


@dataclass(frozen=True)
class Scored:
    """An answer, and what the drift tests need of its scan."""

    answer: Answer
    signals: dict[str, float]
    """For the drift tests. Empty for a lone slice, and for a scan that the model has seen, which suits it too well."""


@dataclass(frozen=True)
class Model:
    """A bundle, and the version that it serves as."""

    version: str
    bundle: Bundle

    @classmethod
    def load(cls, version: str, folder: Path, config: ServeConfig) -> "Model":
        """Warmed up, and known to answer."""
        # A lone request gets idle cores from a pool that all requests share. Beyond a few, waking them costs more.
        threads = min(config.workers or cpu_count(), _MOST_THREADS)
        bundle = Bundle(folder, prevalence=config.prevalence, threads=threads, device=config.device)
        for name, _ in bundle.card.preprocess.calls():
            STEPS.load(name)
        blank = np.zeros((1, *bundle.card.preprocess.size), np.uint8)
        if not np.isfinite(bundle.answer([], blank).log_probabilities).all():
            raise UserError(f"The model in {folder} gives probabilities that are not numbers.")
        return cls(version, bundle)

    @property
    def reference(self) -> Reference:
        return self.bundle.reference

    def score(self, files: Scan, *, part: bool = False) -> Scored:
        """With `part`, other requests bring more of the same scan."""
        found = self.bundle.predict(files)
        whole = len(found.images) > 1 or found.images[0].is_volume
        answer = Answer(
            id=secrets.token_hex(12),
            label=found.label,
            probabilities=found.probabilities,
            model_version=self.version,
            slices=len(found.slices),
            lone_slice=not whole,
            unlike_training=bool(found.warnings),
            warnings=found.warnings + self.bundle.card.sentences,
        )
        tested = (whole or part) and not self.bundle.has_seen(found)
        return Scored(answer, self.bundle.signals(found) if tested else {})

    def explain(self, files: Scan, label: str | None, method: str | None) -> tuple[bytes, str]:
        """A PNG with evenly spaced slices side by side under their heat maps, and the class that those speak for."""
        classes = self.bundle.card.classes
        if label and label not in classes:
            raise UserError(f"The model has no class {label!r}. It has {', '.join(classes)}.")
        found = self.bundle.predict(files)
        label, count = label or found.label, len(found.slices)
        shown = found.slices[np.linspace(0, count - 1, min(count, EXPLAINED)).round().astype(int)]
        heats = explain(self.bundle, shown, classes.index(label), method)
        overlay(np.hstack(list(shown)), np.hstack(list(heats))).save(picture := io.BytesIO(), "PNG", compress_level=1)
        return picture.getvalue(), label
