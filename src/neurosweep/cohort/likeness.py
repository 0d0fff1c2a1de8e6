"""Which images show one head. Fine detail carries over from a slice to the next, and not from a person to another."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image as Pillow
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components

from neurosweep.cohort.neighbours import nearest
from neurosweep.cohort.turned import turned_copies
from neurosweep.imaging.image import Image

SIDE = 64
_NEIGHBOURS = 96
_STRANGERS = 32
_CANDIDATES = 8
_CERTAIN = 0.7
_LOWEST_THRESHOLD = 0.2
_BAND = 0.1
_BATCH = 256


@dataclass(frozen=True)
class Likeness:
    """Groups of images, as one number for each image, and how far to trust them."""

    heads: np.ndarray
    copies: np.ndarray
    """Images that are the same but for size, contrast or compression."""
    threshold: float
    doubtful: int
    """How many heads are a lone image, or hang together by a link just above the threshold."""
    turned: bool
    """Whether some images were joined to a head as its mirrored or turned copies."""


def middle(image: Image) -> np.ndarray:
    """A slice as it is, or a volume's middle axial slice with the face up."""
    return np.rot90(image.values[:, :, image.values.shape[2] // 2]) if image.is_volume else image.values


def detail(image: Image) -> np.ndarray:
    """A unit vector: the image at 64×64, minus its blur."""
    picture = Pillow.fromarray(np.ascontiguousarray(middle(image)))
    small = np.asarray(picture.resize((SIDE, SIDE), Pillow.Resampling.BILINEAR))
    return _unit((small - ndimage.gaussian_filter(small, 1)).ravel())


def compare(details: np.ndarray, aspects: np.ndarray | None) -> Likeness:
    """With each image's height over its width, turned and mirrored copies join their originals' heads."""
    size = len(details)
    rows, alike = nearest(details, _NEIGHBOURS)
    own = np.broadcast_to(np.arange(size)[:, None], rows.shape)

    # A copy is far nearer than the images that come next, which tells it from heads that all look alike.
    copy = (alike >= 0.98) & (1 - alike < 0.15 * (1 - alike[:, [min(6, max(size - 2, 1))]].clip(0.9)))
    # Certain links cover most of the way from what strangers score to a perfect match.
    usual = alike[:, min(_NEIGHBOURS // 2, 3 * size // 4)].clip(0.5)
    usual = np.maximum(usual[:, None], usual[rows])
    certain = copy | (alike - usual > _CERTAIN * (1 - usual) + 1e-3)
    cores = groups(size, own[certain], rows[certain])

    # What is left of an image, once the mean of the most alike strangers is taken off, is the person's own.
    stranger = cores[rows] != cores[:, None]
    place = stranger.cumsum(axis=1) * stranger
    rest = _without_mean(details, rows, stranger & (place <= _STRANGERS))
    candidate, control = stranger & (place <= _CANDIDATES), (place > 16) & (place <= 20)
    scores = np.where(certain, np.inf, -1)
    scores[candidate] = _products(rest, own[candidate], rows[candidate])

    def above(threshold: float) -> np.ndarray:
        return groups(size, own[scores > threshold], rows[scores > threshold])

    threshold = _threshold(_products(rest, own[control], rows[control]), lambda at: size - 1 - above(at).max(), size)
    heads = above(threshold)
    doubtful = (np.bincount(heads) == 1).sum() + above(threshold + _BAND).max() - heads.max()
    joined = heads
    if aspects is not None:
        joined = groups(heads.max() + 1, *heads[turned_copies(details.reshape(-1, SIDE, SIDE), aspects, heads)])[heads]
    return Likeness(joined, groups(size, own[copy], rows[copy]), threshold, int(doubtful), joined.max() < heads.max())


def groups(size: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Numbers from 0 for the connected parts of a graph, given by the two ends of each link."""
    return connected_components(sparse.coo_array((np.ones(len(first)), (first, second)), (size, size)), False)[1]


def _threshold(strangers: np.ndarray, joins: Callable[[float], int], size: int) -> float:
    """The lowest score that is far above those of strangers, and has many links well above it and few just above.

    Without such a gap the best scores are only the tail of the strangers', and 1 admits none of them.
    """
    median, high = np.quantile(strangers, [0.5, 0.84]) if len(strangers) else (0, 0)
    for threshold in np.arange(max(median + 5 * (high - median), _LOWEST_THRESHOLD), 1, _BAND / 2):
        clear = joins(threshold + _BAND)
        if clear >= size / 5 and joins(threshold) <= 1.4 * clear:
            return float(threshold)
    return 1.0


def _without_mean(details: np.ndarray, rows: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    weights = (chosen / np.maximum(chosen.sum(axis=1, keepdims=True), 1)).astype(np.float32)
    means = sparse.csr_array((weights[chosen], (np.nonzero(chosen)[0], rows[chosen])), (len(rows), len(rows)))
    rest = means @ details
    for start in range(0, len(rest), _BATCH):
        batch = slice(start, start + _BATCH)
        rest[batch] = _unit(details[batch] - rest[batch])
    return rest


def _products(vectors: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    cuts = range(_BATCH, len(first), _BATCH)
    pairs = zip(np.split(first, cuts), np.split(second, cuts), strict=True)
    return np.concatenate([np.vecdot(vectors[one], vectors[other]) for one, other in pairs])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-5)
