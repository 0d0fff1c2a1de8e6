"""A loaded model, from uploaded files to an answer."""

import io
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from joblib import cpu_count
from pydantic import BaseModel, Field

from neurosweep.errors import UserError
from neurosweep.imaging import limits
from neurosweep.imaging.config import STEPS
from neurosweep.imaging.image import Image
from neurosweep.imaging.read import read_image
from neurosweep.inference.bundle import Bundle
from neurosweep.inference.drift.reference import Reference
from neurosweep.inference.drift.statistics import statistics
from neurosweep.inference.explain import explain, overlay
from neurosweep.service.config import ServeConfig

EXPLAINED = 6
_MOST_THREADS = 4
Files = Iterable[tuple[str, bytes]]
"""Each file's name and content."""


class Answer(BaseModel):
    id: str = Field(description="Post the true label against this later")
    label: str = Field(description="The most probable class")
    probabilities: dict[str, float] = Field(description="Calibrated, for the scan as a whole")
    model_version: str = Field(description="The registered version that answered, or a bare bundle's digest")
    slices: int = Field(description="How many slices the answer rests on")
    lone_slice: bool = Field(description="One slice is weaker evidence than a scan")
    unlike_training: bool = Field(description="When true, do not trust the answer")
    warnings: list[str] = Field(description="Why the input is unlike the training data, and the model's own caveats")


@dataclass(frozen=True)
class Scored:
    answer: Answer
    signals: dict[str, float]
    slices: np.ndarray
    whole: bool
    """Whether the upload is a scan by itself: a volume, or several slices."""


@dataclass(frozen=True)
class Model:
    version: str
    bundle: Bundle
    reference: Reference

    @classmethod
    def load(cls, version: str, folder: Path, config: ServeConfig) -> "Model":
        """Warmed up, and known to answer."""
        # A lone request gets idle cores from a pool that all requests share. Beyond a few, waking them costs more.
        threads = min(config.workers or cpu_count(), _MOST_THREADS)
        bundle = Bundle(folder, prevalence=config.prevalence, threads=threads, device=config.device)
        model = cls(version, bundle, Reference.read(folder))
        for name, _ in bundle.card.preprocess.calls():
            STEPS.load(name)
        blank = np.zeros((1, *bundle.card.preprocess.size), np.uint8)
        seen = model.reference.observe(bundle, statistics(Image(blank[0]))[None], blank)
        if not np.isfinite(seen.log_probabilities).all():
            raise UserError(f"The model in {folder} gives probabilities that are not numbers.")
        return model

    @property
    def caveats(self) -> list[str]:
        card = self.bundle.card
        caveats = {
            "The model was trained under the leaky protocol.": card.leaky,
            "The model was trained on simulated scans.": card.simulated,
        }
        return [sentence for sentence, holds in caveats.items() if holds]

    def score(self, files: Files) -> Scored:
        rows, slices, whole = self._read(files)
        seen = self.reference.observe(self.bundle, rows, slices)
        logits = self.bundle.calibrate(seen.log_probabilities.mean(axis=0, keepdims=True), lone=len(slices) == 1)[0]
        reasons, classes = self.reference.outline.reasons(seen.measures), self.bundle.card.classes
        answer = Answer(
            id=secrets.token_hex(12),
            label=classes[logits.argmax()],
            probabilities=dict(zip(classes, np.exp(logits).tolist(), strict=True)),
            model_version=self.version,
            slices=len(slices),
            lone_slice=not whole,
            unlike_training=bool(reasons),
            warnings=[f"The input is unlike the training data: {reason}." for reason in reasons] + self.caveats,
        )
        return Scored(answer, seen.signals, slices, whole)

    def explain(self, files: Files, label: str | None, method: str | None) -> tuple[bytes, str]:
        """A PNG with evenly spaced slices side by side under their heat maps, and the class that those speak for."""
        classes = self.bundle.card.classes
        if label and label not in classes:
            raise UserError(f"The model has no class {label!r}. It has {', '.join(classes)}.")
        scored = self.score(files)
        label, count = label or scored.answer.label, len(scored.slices)
        shown = scored.slices[np.linspace(0, count - 1, min(count, EXPLAINED)).round().astype(int)]
        heats = explain(self.bundle, shown, classes.index(label), method)
        overlay(np.hstack(list(shown)), np.hstack(list(heats))).save(picture := io.BytesIO(), "PNG")
        return picture.getvalue(), label

    def _read(self, files: Files) -> tuple[np.ndarray, np.ndarray, bool]:
        """One decoded file is in memory at a time."""
        rows: list[np.ndarray] = []
        slices, pixels, volume = [], 0, None
        for name, content in files:
            image = read_image(content, name, self.bundle.card.sequence)
            volume = volume or (name if image.is_volume else None)
            if volume and rows:
                raise UserError(f"{volume} is a whole scan, and a request takes one scan. Send it by itself.")
            try:
                limits.check(pixels := pixels + image.values.size, limits.VOXELS, "pixels with the files before it")
                slices.append(self.bundle.slices(image))
            except UserError as error:
                raise type(error)(f"{name} cannot be used: {str(error).removesuffix('.')}.") from error
            rows.append(statistics(image))
        return np.array(rows), np.concatenate(slices), bool(volume) or len(rows) > 1
