"""A stored model, and the one path from a scan's files to an answer."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neurosweep.errors import UserError
from neurosweep.evaluation.predictions import log_softmax
from neurosweep.files import read, read_json, readable
from neurosweep.imaging import limits
from neurosweep.imaging.image import Image
from neurosweep.imaging.intensity import on_one_scale
from neurosweep.imaging.preprocess import naming
from neurosweep.imaging.read import content_digest, read_image
from neurosweep.imaging.stack import cached_slices
from neurosweep.inference.card import REMEDY, Card
from neurosweep.inference.drift.reference import FILE, SLICES, Reference
from neurosweep.inference.drift.statistics import STATISTICS, statistics
from neurosweep.inference.held_out import read_held_out
from neurosweep.models.runtime import onnx_runner, read_weight_bytes
from neurosweep.training.forest import forest_logits, read_forest

if TYPE_CHECKING:
    from neurosweep.models.network import Network

CHUNK = 16
File = Image | Path | str | bytes
Scan = File | Iterable[File | tuple[str, bytes]]
"""A slice, a volume, or the slices of one scan. Each is a path, bytes with or without a name, or an image."""


@dataclass(frozen=True)
class Prediction:
    """A model's answer for one scan, and what it was computed from."""

    label: str
    probabilities: dict[str, float]
    warnings: list[str]
    """Why the input is unlike the training data. Where there are any, do not trust the answer."""
    images: list[Image]
    slices: np.ndarray
    """What the networks saw: uint8 (n, H, W). The arrays below have a row for each."""
    log_probabilities: np.ndarray
    """Before calibration."""
    features: np.ndarray
    measures: np.ndarray
    """What `Outline.measure` gives."""


class Bundle:
    """A loaded model. It reads its whole folder at once, and is safe to call from several threads.

    It runs on ONNX Runtime, with `threads` threads a call (0 for all cores), unless `device` names a GPU.
    `prevalence` gives the share of each class among the people to be scanned, where that differs from the study's.
    Only a bundle that is being made is not `complete`: it has no drift reference yet.
    """

    def __init__(
        self,
        folder: Path,
        *,
        prevalence: Mapping[str, float] | None = None,
        threads: int = 0,
        device: str = "cpu",
        complete: bool = True,
    ) -> None:
        self.folder, self.card = Path(folder), Card.read(Path(folder))
        self.prevalence = self._shares(prevalence) if prevalence else None
        self.seen = frozenset(read(self.folder / "seen.json", read_json, REMEDY))
        """Content hashes of the images that the model was trained or chosen on."""
        point = None if prevalence else self.card.calibration["scan"].operating_point
        self.operating_point = np.array(point or [0.0] * len(self.card.classes))
        """What is added to calibrated logits to choose the label. With a stated prevalence, the likeliest is taken."""
        self.held_out = read_held_out(self.folder)
        if complete:
            self.reference = read(self.folder / FILE, Reference.read, REMEDY)

        def load(member: int, suffix: str, parse: Callable[[Path], Any]) -> Any:
            return read(self.folder / f"member-{member}.{suffix}", parse, REMEDY)

        members = range(len(self.card.members))
        self._forests = [load(n, "skops", read_forest) if self.card.members[n].forest else None for n in members]
        self._weights = [load(n, "safetensors", read_weight_bytes) for n in members]
        self._runners = [load(n, "onnx", partial(onnx_runner, threads=threads)) for n in members]
        self.networks = cache(self._load_networks)
        """Gives the members in torch, on the CPU, in evaluation mode."""
        if device != "cpu":
            self._runners = [network.to(device).embed_array for network in self._load_networks()]

    def predict(self, scan: Scan, cache: Path | None = None) -> Prediction:
        """One answer for one scan. `cache` is a folder that keeps processed volumes."""
        images, slices = self.read(scan), []
        for name, image in images.items():
            with naming(f"{name} cannot be used"):
                if image.sequence and self.card.sequence and image.sequence != self.card.sequence:
                    raise UserError(
                        f"The header says this is a {image.sequence} scan, but the model needs {self.card.sequence}."
                    )
                slices.append(cached_slices(image, self.card.preprocess, cache)[0])
        return self.answer(list(images.values()), np.concatenate(slices))

    def read(self, scan: Scan) -> dict[str, Image]:
        """A scan's images on one intensity scale, each under its name for messages."""
        images, pixels = {}, 0
        for number, file in enumerate([scan] if isinstance(scan, File) else scan, 1):
            name, content = file if isinstance(file, tuple) else (f"File {number}", file)
            if isinstance(content, Path | str):
                name, content = readable(content), Path(content)
            name += f" (file {number})" * (name in images)
            images[name] = content if isinstance(content, Image) else read_image(content, name, self.card.sequence)
            with naming(f"{name} cannot be used"):
                limits.check(pixels := pixels + images[name].values.size, limits.VOXELS, "pixels with the files before")
        if len(images) > 1 and (whole := [name for name, image in images.items() if image.is_volume]):
            raise UserError(f"{whole[0]} is a whole scan, and one answer is for one scan. Send it by itself.")
        return dict(zip(images, on_one_scale(list(images.values())), strict=True))

    def answer(self, images: list[Image], slices: np.ndarray) -> Prediction:
        """For a scan whose images have been preprocessed to `slices`."""
        log_probabilities, features = self.forward(slices)
        logits = self.calibrate(log_probabilities.mean(0), lone=len(slices) == 1)
        probabilities = dict(zip(self.card.classes, np.exp(logits).tolist(), strict=True))
        warnings = self.reference.outline.warnings(measures := self.reference.outline.measure(slices))
        label = self.card.classes[(logits + self.operating_point).argmax()]
        return Prediction(label, probabilities, warnings, images, slices, log_probabilities, features, measures)

    def signals(self, answer: Prediction) -> dict[str, float]:
        """What the drift tests compare. Apart from `SLICES` each is a mean, so the parts of a scan can be combined."""
        # At the study's own prevalence, so that serving with another one is not taken for drift.
        shares = np.exp(self.card.calibration["slice"].apply(answer.log_probabilities)).mean(axis=0)
        found = dict(zip(STATISTICS, np.mean(list(map(statistics, answer.images)), axis=0), strict=True))
        found |= {"outline": answer.measures[:, 0].mean(), SLICES: len(answer.slices)}
        found |= {f"embedding_{n}": x for n, x in enumerate(answer.features.mean(axis=0) @ self.reference.axes, 1)}
        found |= {f"p({name})": share for name, share in zip(self.card.classes, shares, strict=True)}
        # Rounded as the stored reference is, or a constant such as the resolution would differ in its last digits.
        return dict(zip(found, np.array(list(found.values()), np.float32).tolist(), strict=True))

    def has_seen(self, answer: Prediction) -> bool:
        """Whether the model was trained or chosen on any image of this scan."""
        return any(content_digest(image) in self.seen for image in answer.images)

    def forward(self, slices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Uncalibrated log-probabilities (n, K) and the first member's features (n, D), for (n, H, W) in 0..255."""
        chunks = [self._chunk(slices[start : start + CHUNK]) for start in range(0, len(slices), CHUNK)]
        return np.concatenate([chunk[0] for chunk in chunks]), np.concatenate([chunk[1] for chunk in chunks])

    def calibrate(self, log_probabilities: np.ndarray, *, lone: bool) -> np.ndarray:
        """Calibrated logits, for rows that are lone slices or that are means over a scan's slices."""
        return self.card.calibration["slice" if lone else "scan"].apply(log_probabilities, self.prevalence)

    def _load_networks(self) -> "list[Network]":
        from neurosweep.models.export import agrees
        from neurosweep.models.network import restore

        size, classes = self.card.preprocess.size, len(self.card.classes)
        networks = [restore(m.model, classes, size, w) for m, w in zip(self.card.members, self._weights, strict=True)]
        if not all(map(partial(agrees, size=size), networks, self._runners)):
            raise UserError("This model's architecture has been edited since it was trained. Restore its module.")
        return networks

    def _chunk(self, slices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        images = (slices.astype(np.float32) / 255)[:, None]
        outputs = [run(images) for run in self._runners]
        votes = [
            log_softmax(logits if forest is None else forest_logits(forest, features))
            for (logits, features), forest in zip(outputs, self._forests, strict=True)
        ]
        return log_softmax(np.mean(votes, axis=0)), outputs[0][1]

    def _shares(self, prevalence: Mapping[str, float]) -> list[float]:
        if set(prevalence) != set(self.card.classes) or not all(0 < share < np.inf for share in prevalence.values()):
            raise UserError(f"The prevalence needs a share above 0 for each of {', '.join(self.card.classes)}.")
        return [prevalence[name] / sum(prevalence.values()) for name in self.card.classes]
