"""A loaded model, from uploaded files to an answer."""

import io
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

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


class Files(Protocol):
    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[tuple[str, bytes]]:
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
    """For the drift tests. Empty for a lone slice, and for a scan that the model has seen, which suits it too well."""
    slices: np.ndarray


@dataclass(frozen=True)
class Model:
    version: str
    bundle: Bundle

    @classmethod
    def load(cls, version: str, folder: Path, config: ServeConfig) -> "Model":
        """Warmed up, and known to answer."""
        # A lone request gets idle cores from a pool that all requests share. Beyond a few, waking them costs more.
        threads = min(config.workers or cpu_count(), _MOST_THREADS)
        bundle = Bundle(folder, prevalence=config.prevalence, threads=threads, device=config.device)
        model = cls(version, bundle)
        for name, _ in bundle.card.preprocess.calls():
            STEPS.load(name)
        blank = np.zeros((1, *bundle.card.preprocess.size), np.uint8)
        observed = model.reference.observe(bundle, statistics(Image(blank[0]))[None], blank)
        if not np.isfinite(observed.log_probabilities).all():
            raise UserError(f"The model in {folder} gives probabilities that are not numbers.")
        return model

    @property
    def reference(self) -> Reference:
        return self.bundle.reference

    @property
    def caveats(self) -> list[str]:
        card = self.bundle.card
        caveats = {
            "The model was trained under the leaky protocol.": card.leaky,
            "The model was trained on simulated scans.": card.simulated,
        }
        return [sentence for sentence, holds in caveats.items() if holds]

    def score(self, files: Files, *, part: bool = False) -> Scored:
        """With `part`, other requests bring more of the same scan."""
        rows, slices, whole = self._read(files, part)
        observed = self.reference.observe(self.bundle, rows, slices)
        label, probabilities = self.bundle.verdict(observed.log_probabilities)
        warnings = self.reference.outline.warnings(observed.measures)
        answer = Answer(
            id=secrets.token_hex(12),
            label=label,
            probabilities=probabilities,
            model_version=self.version,
            slices=len(slices),
            lone_slice=not whole,
            unlike_training=bool(warnings),
            warnings=warnings + self.caveats,
        )
        return Scored(answer, observed.signals, slices)

    def explain(self, files: Files, label: str | None, method: str | None) -> tuple[bytes, str]:
        """A PNG with evenly spaced slices side by side under their heat maps, and the class that those speak for."""
        classes = self.bundle.card.classes
        if label and label not in classes:
            raise UserError(f"The model has no class {label!r}. It has {', '.join(classes)}.")
        scored = self.score(files)
        label, count = label or scored.answer.label, len(scored.slices)
        shown = scored.slices[np.linspace(0, count - 1, min(count, EXPLAINED)).round().astype(int)]
        heats = explain(self.bundle, shown, classes.index(label), method)
        overlay(np.hstack(list(shown)), np.hstack(list(heats))).save(picture := io.BytesIO(), "PNG", compress_level=1)
        return picture.getvalue(), label

    def _read(self, files: Files, part: bool) -> tuple[np.ndarray, np.ndarray, bool]:
        """The statistics, the slices, and whether they are a scan by themselves. One decoded file is held at a time."""
        rows, slices, pixels, whole, seen = [], [], 0, len(files) > 1, False
        for name, content in files:
            image = read_image(content, name, self.bundle.card.sequence)
            if image.is_volume and len(files) > 1:
                raise UserError(f"{name} is a whole scan, and a request takes one scan. Send it by itself.")
            try:
                limits.check(pixels := pixels + image.values.size, limits.VOXELS, "pixels with the files before it")
                slices.append(self.bundle.slices(image))
            except UserError as error:
                raise type(error)(f"{name} cannot be used: {str(error).removesuffix('.')}.") from error
            if (whole := whole or image.is_volume) or part:
                seen = seen or self.bundle.has_seen(image)
                rows.append(statistics(image))
        return np.array([] if seen else rows), np.concatenate(slices), whole
