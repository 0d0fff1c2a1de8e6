"""Which images show one head. Fine detail carries over from a slice to the next, and not from a person to another."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image as Pillow
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from neurosweep.cohort.identity.copies import moved_copies, ring_spectra
from neurosweep.cohort.identity.exposure import sketches
from neurosweep.cohort.identity.neighbours import nearest
from neurosweep.imaging.image import Image

SIDE = 64
_NEIGHBOURS = 96
_STRANGERS = 32
_CANDIDATES = 8
_CERTAIN = 0.7
_LOWEST_THRESHOLD = 0.2
_BAND = 0.1
_BATCH = 256
_FEWEST_WITH_STRANGERS = 16
_VIEW_HEADS, _VIEW_GAP = 600, 0.75


@dataclass(frozen=True)
class Likeness:
    """Groups of images, as one number for each image, and how far to trust them."""

    heads: np.ndarray
    copies: np.ndarray
    """Images that are the same but for size, contrast or compression."""
    threshold: float
    doubtful: int
    """How many heads are a lone image, or hang together by a link just above the threshold."""
    moved: bool
    """Whether some images were joined to a head as its mirrored, turned, shifted or zoomed copies."""
    two_views: bool
    """Whether the heads fall into two kinds that have little in common, so that nobody could be linked across."""
    sketches: list[str]


def middle(image: Image) -> np.ndarray:
    """A slice as it is, or a volume's middle axial slice with the face up."""
    return np.rot90(image.values[:, :, image.values.shape[2] // 2]) if image.is_volume else image.values


def thumbnail(image: Image) -> np.ndarray:
    """The image, or a volume's middle slice, squeezed to 64×64."""
    picture = Pillow.fromarray(np.ascontiguousarray(middle(image)))
    return np.asarray(picture.resize((SIDE, SIDE), Pillow.Resampling.BILINEAR))


def compare(thumbnails: np.ndarray, aspects: np.ndarray | None) -> Likeness:
    """With each image's height over its width, moved copies join their originals' heads. It overwrites `thumbnails`."""
    spectra = []
    # As a matrix, the blur of a whole batch is two products.
    blur = ndimage.gaussian_filter1d(np.eye(SIDE, dtype=np.float32), 1, axis=0)
    details = thumbnails.reshape(len(thumbnails), -1)
    for start in range(0, len(details), _BATCH):
        small = thumbnails[batch := slice(start, start + _BATCH)]
        fine = small - blur @ small @ blur.T
        if aspects is not None:
            spectra.append(ring_spectra(small, fine, aspects[batch]))
        details[batch] = _unit(fine.reshape(len(fine), -1))
    size = len(details)
    rows, alike = nearest(details, _NEIGHBOURS)
    own = np.broadcast_to(np.arange(size)[:, None], rows.shape)

    # A copy is far nearer than the images that come next, which tells it from heads that all look alike.
    copy = (alike >= 0.98) & (1 - alike < 0.15 * (1 - alike[:, [min(6, max(size - 2, 1))]].clip(0.9)))
    # Certain links cover most of the way from what strangers score to a perfect match.
    usual = alike[:, min(_NEIGHBOURS // 2, 3 * size // 4)].clip(0.5, 1 if size >= _FEWEST_WITH_STRANGERS else 0.5)
    usual = np.maximum(usual[:, None], usual[rows])
    certain = alike - usual > _CERTAIN * (1 - usual) + 1e-3
    # They are also about as close as the next slice is, for one of their ends.
    step = np.where(copy, np.inf, 1 - alike).min(axis=1)
    certain = copy | (certain & (1 - alike < 2 * np.maximum(step[:, None], step[rows])))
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
    # Two groups that are each as large as a usual head are two people, unless they are linked beyond doubt.
    # Among a few people there are too few strangers for any score to be that, and a high one only casts doubt.
    clear = above(threshold + 2 * _BAND)
    sure, usual_heads = (cores, cores) if cores.max() < _STRANGERS else (clear, above(threshold))
    whole = np.bincount(sure)[sure] >= max(np.median(np.bincount(usual_heads)[usual_heads]), 2)
    scores[whole[own] & whole[rows] & (sure[own] != sure[rows])] = -1
    joined = heads = above(threshold)
    faint = above(threshold + _BAND).max() - heads.max() + above(threshold + 2 * _BAND).max() - clear.max()
    doubtful = (np.bincount(heads) == 1).sum() + faint
    if spectra:
        joined = groups(heads.max() + 1, *heads[moved_copies(np.concatenate(spectra), heads)])[heads]
    copies, moved = groups(size, own[copy], rows[copy]), joined.max() < heads.max()
    two_views = bool(spectra) and _two_views(details, heads)
    return Likeness(joined, copies, threshold, int(doubtful), moved, two_views, sketches(details))


def _two_views(details: np.ndarray, heads: np.ndarray) -> bool:
    """Whether dropping the faint resemblances between heads leaves two large groups."""
    count = min(heads.max() + 1, _VIEW_HEADS)
    members = sparse.csr_array((np.ones(len(heads), np.float32), (heads, np.arange(len(heads)))))[:count]
    means = _unit(members @ details)
    tree = minimum_spanning_tree(2 - means @ means.T).tocoo()
    alike = 2 - tree.data
    strong = alike >= _VIEW_GAP * np.median(alike) if len(alike) else []
    sizes = np.bincount(groups(count, tree.row[strong], tree.col[strong]))
    return (sizes >= max(count / 10, np.clip(count // 3, 2, 4))).sum() > 1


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
