"""Whether one input is unlike the training data, by a Gaussian model of the slices' coarse outlines."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

_SIDE = 16
# Added to each variance, as a share of their mean, since a small cohort never spans all 256 directions.
_RIDGE = 0.1
# How far past the extreme of the held-out slices each measure may go.
_MARGINS = {"distance": 1.6, "turned": 1.1, "level": 1.1, "roughness": 2.5}


@dataclass(frozen=True)
class Outline:
    """Only the mean and covariance over many people are kept, never an image."""

    mean: np.ndarray
    whitener: np.ndarray
    limits: np.ndarray
    """The lowest and the highest familiar value of each measure: (2, 4)."""

    @classmethod
    def fit(cls, training: np.ndarray) -> "Outline":
        outlines = np.stack([_outline(pixels)[0].ravel() for pixels in training]).astype(float)
        mean = outlines.mean(axis=0)
        covariance = (outlines - mean).T @ (outlines - mean) / len(outlines)
        covariance += (_RIDGE * covariance.diagonal().mean() + 1e-6) * np.eye(len(mean))
        whitener = np.linalg.inv(np.linalg.cholesky(covariance)).T / _SIDE
        return cls(mean.astype(np.float32), np.ascontiguousarray(whitener, np.float32), np.zeros((2, len(_MARGINS))))

    def bounded(self, held_out: np.ndarray) -> "Outline":
        """With limits around these measures, of people whom the fit has not seen."""
        margins = np.array(list(_MARGINS.values()))
        low, high = np.percentile(held_out, [0.5, 99.5], axis=0)
        high[1] = max(high[1], 1)
        return replace(self, limits=np.array([low / margins, high * margins]))

    def measure(self, slices: np.ndarray) -> np.ndarray:
        """For each uint8 slice: its distance from the training slices, the factor by which turning it over or on its
        side would shorten that, its mean intensity, and its roughness."""
        return np.array([self._measure(pixels) for pixels in slices])

    def warnings(self, measures: np.ndarray) -> list[str]:
        """Why the slices of one scan are unlike the training data. Empty when they are not."""
        (_, _, darkest, _), (farthest, most_turned, brightest, roughest) = self.limits
        distance, turned, level, roughness = measures.T
        found = {
            "it does not have the outline of the training scans": (distance > farthest).any(),
            "it looks upside down or on its side": np.median(turned) > most_turned,
            "it is far darker than the training scans": (level < darkest).any(),
            "it is far brighter than the training scans": (level > brightest).any(),
            "it is far noisier than the training scans": (roughness > roughest).any(),
        }
        reasons = [reason for reason, holds in found.items() if holds] if roughness.any() else ["it is blank"]
        return [f"The input is unlike the training data: {reason}." for reason in reasons]

    def _measure(self, pixels: np.ndarray) -> list[float]:
        outline, level = _outline(pixels)
        poses = np.array([outline, outline[::-1], outline.T, outline.T[::-1]]).reshape(4, -1)
        upright, *turned = np.linalg.norm((poses - self.mean) @ self.whitener, axis=1)
        roughness = np.abs(np.diff(pixels[::4].astype(np.int16), 2)).mean()
        return [upright, upright / (min(turned) + 1e-9), level, roughness]


def _outline(pixels: np.ndarray) -> tuple[np.ndarray, float]:
    small = np.asarray(Image.fromarray(pixels).resize((_SIDE, _SIDE), Image.Resampling.BOX), np.float32)
    level = small.mean()
    return (small - level) / (small.std() + 1e-3), float(level)
