"""Finding images that are turned, mirrored, shifted or zoomed copies of others.

Each image is sampled on rings around the head's centre, in units of the head's size, which undoes a shift and a zoom.
On a ring, a turn is a circular shift and a mirror reverses the direction. Neither changes the magnitudes of its
Fourier series, which therefore find the candidates. The phases then compare all angles at once.
"""

import numpy as np
from scipy import fft

from neurosweep.cohort.identity.neighbours import nearest

_RADII = np.linspace(0.2, 1.35, 13, dtype=np.float32)[:, None]
_ANGLES = np.linspace(0, 2 * np.pi, 128, endpoint=False, dtype=np.float32)
_WAVES = 40
_NEIGHBOURS, _CANDIDATES, _BATCH = 48, 3, 2048
# Copies score about 0.97, real strangers up to 0.6, and heads simulated from one template up to 0.91.
_COPY = 0.94


def ring_spectra(images: np.ndarray, details: np.ndarray, aspects: np.ndarray) -> np.ndarray:
    """(N, rings, waves) of unit length, from `images` (N, S, S) that were squeezed from height/width `aspects`."""
    count, side, _ = images.shape
    low, high = images.min((1, 2), keepdims=True), images.max((1, 2), keepdims=True)
    mass = (images - low - 0.1 * (high - low)).clip(0) + 1e-12
    profiles = np.array([mass.sum(2), mass.sum(1)]) / mass.sum((1, 2))[:, None]
    centres = profiles @ (pixels := np.arange(side, dtype=np.float32))
    squeeze = np.minimum(1, [1 / aspects, aspects]).astype(np.float32)
    size = np.sqrt(((profiles @ pixels**2 - centres**2) / squeeze**2).sum(0).clip(0))
    circle = np.array([_RADII * np.sin(_ANGLES), _RADII * np.cos(_ANGLES)])[:, None]
    points = (centres[..., None, None] + (size * squeeze)[..., None, None] * circle).clip(0, side - 1.001)
    # Bilinear interpolation of the whole batch at once.
    (down, across), (row, column) = np.modf(points)
    at, flat = (row * side + column).astype(int) + side**2 * np.arange(count)[:, None, None], details.ravel()
    upper, lower = (flat[start] * (1 - across) + flat[start + 1] * across for start in (at, at + side))
    spectra = fft.rfft((upper + (lower - upper) * down) * np.sqrt(_RADII))[..., 1 : _WAVES + 1]
    return spectra / (np.linalg.norm(spectra, axis=(1, 2), keepdims=True) + 1e-9)


def moved_copies(spectra: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """Pairs (2, n) of images from different `heads`."""
    magnitudes = abs(spectra).reshape(len(spectra), -1)
    magnitudes -= magnitudes.mean(axis=0)
    rows, _ = nearest(magnitudes / (np.linalg.norm(magnitudes, axis=1, keepdims=True) + 1e-9), _NEIGHBOURS)
    stranger = heads[rows] != heads[:, None]
    first, place = np.nonzero(stranger & (stranger.cumsum(axis=1) <= _CANDIDATES))
    pairs = np.array([first, rows[first, place]])
    scores = _scores(spectra, pairs)
    pairs, scores = pairs[:, scores > _COPY], scores[scores > _COPY]
    # Where an image has a true copy, a look-alike is further off than that.
    closest = np.ones(len(spectra))
    np.minimum.at(closest, pairs.ravel(), np.tile(1 - scores, 2))
    near = 1 - scores < 1.5 * closest[pairs].max(axis=0) + 0.005
    pairs, scores = pairs[:, near], scores[near]
    # Where all heads look alike, a copy must still stand out from an image much further down the list.
    usual = _scores(spectra, np.array([pairs[0], rows[pairs[0], min(_NEIGHBOURS - 1, 3 * len(rows) // 4)]]))
    return pairs[:, 1 - scores < 0.3 * (1 - usual)]


def _scores(spectra: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Each pair's correlation at its best angle, mirrored or not."""
    scores = []
    for batch in np.split(pairs, range(_BATCH, pairs.shape[1], _BATCH), axis=1):
        first, second = spectra[batch]
        products = np.array([(first * other).sum(axis=1) for other in (second, second.conj())])
        curves = fft.irfft(np.pad(products, [(0, 0), (0, 0), (1, 0)]), 2 * len(_ANGLES), norm="forward")
        scores.append(curves.max(axis=(0, 2)) / 2)
    return np.concatenate(scores)
