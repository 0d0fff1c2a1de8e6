"""A stored model, from images to calibrated probabilities."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neurosweep.errors import UserError
from neurosweep.evaluation.predictions import log_softmax
from neurosweep.files import digest, file_digest, read_json
from neurosweep.imaging.image import Image
from neurosweep.imaging.intensity import on_one_scale
from neurosweep.imaging.preprocess import preprocess
from neurosweep.imaging.read import content_digest, read_image
from neurosweep.inference.card import Card
from neurosweep.inference.drift.reference import FILE as REFERENCE
from neurosweep.inference.drift.reference import Reference
from neurosweep.training.forest import forest_logits, read_forest

if TYPE_CHECKING:
    from neurosweep.models.network import Network

CHUNK = 16
Scan = Image | Path | str | bytes


@dataclass(frozen=True)
class Prediction:
    label: str
    probabilities: dict[str, float]
    slices: np.ndarray
    """What the networks saw: uint8 (n, H, W)."""
    features: np.ndarray
    """The mean embedding of the slices."""
    warnings: list[str]
    """Why the input is unlike the training data. Where there are any, do not trust the answer."""


class Bundle:
    """Safe to call from several threads.

    It runs on ONNX Runtime, with `threads` threads a call (0 for all cores), unless `device` names a GPU.
    `prevalence` gives the share of each class among the people to be scanned, where that differs from the study's.
    """

    def __init__(
        self, folder: Path, *, prevalence: Mapping[str, float] | None = None, threads: int = 0, device: str = "cpu"
    ) -> None:
        self.folder, self.card, self.device = Path(folder), Card.read(Path(folder)), device
        self.prevalence = self._shares(prevalence) if prevalence else None
        self.seen = frozenset(read_json(self.folder / "seen.json"))
        """Content hashes of the images that the model was trained or chosen on."""
        # Now, since the next run may replace the folder. Only a bundle that is still being made has none.
        if (self.folder / REFERENCE).is_file():
            self.reference = Reference.read(self.folder)
        self._files = [self.folder / f"member-{number}" for number in range(len(self.card.members))]
        self._forests = [
            read_forest(file.with_suffix(".skops")) if member.forest else None
            for file, member in zip(self._files, self.card.members, strict=True)
        ]
        self._networks: list[Network] = []
        self._runners: list[Callable[[np.ndarray], Any]] = (
            [_onnx(file.with_suffix(".onnx"), threads) for file in self._files]
            if device == "cpu"
            else [partial(_torch, network, device) for network in self._load_networks(device)]
        )

    @cached_property
    def reference(self) -> Reference:
        return Reference.read(self.folder)

    def has_seen(self, image: Image) -> bool:
        return content_digest(image) in self.seen

    def networks(self) -> "list[Network]":
        """The members in torch, on the CPU, in evaluation mode."""
        self._networks = self._networks or self._load_networks("cpu")
        return self._networks

    def check_sequence(self, sequence: str | None) -> None:
        if sequence and self.card.sequence and sequence != self.card.sequence:
            raise UserError(f"The header says this is a {sequence} scan, but the model needs {self.card.sequence}.")

    def slices(self, image: Image) -> np.ndarray:
        self.check_sequence(image.sequence)
        return preprocess(image, self.card.preprocess)

    def forward(self, slices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Uncalibrated log-probabilities (n, K) and the first member's features (n, D), for (n, H, W) in 0..255."""
        chunks = [self._chunk(slices[start : start + CHUNK]) for start in range(0, len(slices), CHUNK)]
        return np.concatenate([chunk[0] for chunk in chunks]), np.concatenate([chunk[1] for chunk in chunks])

    def calibrate(self, log_probabilities: np.ndarray, *, lone: bool) -> np.ndarray:
        """Calibrated logits, for rows that are lone slices or that are means over a scan's slices."""
        return self.card.calibration["slice" if lone else "scan"].apply(log_probabilities, self.prevalence)

    def predict(self, scan: Scan | Sequence[Scan]) -> Prediction:
        """One answer for one scan: a slice, a volume, or a list of a scan's slices, as files, bytes or images."""
        parts = [scan] if isinstance(scan, Scan) else scan
        read = partial(read_image, sequence=self.card.sequence)
        images = [p if isinstance(p, Image) else read(p if isinstance(p, bytes) else Path(p)) for p in parts]
        slices = np.concatenate([self.slices(image) for image in on_one_scale(images)])
        log_probabilities, features = self.forward(slices)
        outline = self.reference.outline
        warnings = outline.warnings(outline.measure(slices))
        return Prediction(*self.verdict(log_probabilities), slices, features.mean(0), warnings)

    def verdict(self, log_probabilities: np.ndarray) -> tuple[str, dict[str, float]]:
        """A scan's label and calibrated probabilities, from what `forward` gives for its slices."""
        logits = self.calibrate(log_probabilities.mean(0), lone=len(log_probabilities) == 1)
        return self.card.classes[logits.argmax()], dict(zip(self.card.classes, np.exp(logits).tolist(), strict=True))

    def _chunk(self, slices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        images = (slices.astype(np.float32) / 255)[:, None]
        outputs = [run(images) for run in self._runners]
        votes = [
            log_softmax(logits if forest is None else forest_logits(forest, features))
            for (logits, features), forest in zip(outputs, self._forests, strict=True)
        ]
        return log_softmax(np.mean(votes, axis=0)), outputs[0][1]

    def _load_networks(self, device: str) -> "list[Network]":
        from neurosweep.inference.assemble import load_network

        return [
            load_network(self.card, member, file.with_suffix(".safetensors")).to(device)
            for file, member in zip(self._files, self.card.members, strict=True)
        ]

    def _shares(self, prevalence: Mapping[str, float]) -> list[float]:
        if set(prevalence) != set(self.card.classes) or not all(0 < share < np.inf for share in prevalence.values()):
            raise UserError(f"The prevalence needs a share above 0 for each of {', '.join(self.card.classes)}.")
        return [prevalence[name] / sum(prevalence.values()) for name in self.card.classes]


def bundle_digest(folder: Path) -> str:
    return digest({path.name: file_digest(path) for path in folder.iterdir()})


def _onnx(path: Path, threads: int) -> Callable[[np.ndarray], Any]:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # An idle member's threads would otherwise spin on the cores that the next member needs.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda images: session.run(["logits", "features"], {"images": images})


def _torch(network: "Network", device: str, images: np.ndarray) -> list[np.ndarray]:
    import torch

    with torch.inference_mode():
        return [output.cpu().numpy() for output in network.embed(torch.from_numpy(images).to(device))]
