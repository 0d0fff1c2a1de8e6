"""Finding images that are turned or mirrored copies of others.

On rings around the centre, a turn is a circular shift and a mirror reverses the direction. Neither changes the
magnitudes of a ring's Fourier series, which therefore find the candidates. The phases then compare all angles at once.
"""

import numpy as np
from scipy import fft, ndimage

from neurosweep.cohort.neighbours import nearest

_RADII = np.arange(4, 30, 2)[:, None] / 64
_ANGLES = np.linspace(0, 2 * np.pi, 128, endpoint=False)
_WAVES = 40
_NEIGHBOURS, _CANDIDATES, _BATCH = 48, 3, 2048
# Copies score about 0.97, real strangers up to 0.6, and heads simulated from one template up to 0.89.
_COPY = 0.94


def turned_copies(details: np.ndarray, aspects: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """Pairs (2, n) of images from different `heads`. `details` (N, S, S) were squeezed from height/width `aspects`."""
    spectra = np.stack([_spectrum(detail, aspect) for detail, aspect in zip(details, aspects, strict=True)])
    magnitudes = abs(spectra).reshape(len(spectra), -1)
    magnitudes -= magnitudes.mean(axis=0)
    rows, _ = nearest(magnitudes / (np.linalg.norm(magnitudes, axis=1, keepdims=True) + 1e-9), _NEIGHBOURS)
    stranger = heads[rows] != heads[:, None]
    first, place = np.nonzero(stranger & (stranger.cumsum(axis=1) <= _CANDIDATES))
    pairs = np.array([first, rows[first, place]])
    scores = _scores(spectra, pairs)
    pairs, scores = pairs[:, scores > _COPY], scores[scores > _COPY]
    # Where all heads look alike, a copy must still stand out from an image much further down the list.
    usual = _scores(spectra, np.array([pairs[0], rows[pairs[0], min(_NEIGHBOURS - 1, 3 * len(rows) // 4)]]))
    return pairs[:, 1 - scores < 0.3 * (1 - usual)]


def _spectrum(detail: np.ndarray, aspect: float) -> np.ndarray:
    """(rings, waves), of unit length and without each ring's mean."""
    offsets = np.array([_RADII * np.sin(_ANGLES) * min(1, 1 / aspect), _RADII * np.cos(_ANGLES) * min(1, aspect)])
    rings = ndimage.map_coordinates(detail, (offsets + 0.5) * len(detail) - 0.5, order=1)
    spectrum = fft.rfft(rings * np.sqrt(_RADII))[:, 1 : _WAVES + 1].astype(np.complex64)
    return spectrum / (np.linalg.norm(spectrum) + 1e-5)


def _scores(spectra: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Each pair's correlation at its best angle, mirrored or not."""
    scores = []
    for batch in np.split(pairs, range(_BATCH, pairs.shape[1], _BATCH), axis=1):
        first, second = spectra[batch]
        products = np.array([(first * other).sum(axis=1) for other in (second, second.conj())])
        curves = fft.irfft(np.pad(products, [(0, 0), (0, 0), (1, 0)]), 2 * len(_ANGLES), norm="forward")
        scores.append(curves.max(axis=(0, 2)) / 2)
    return np.concatenate(scores)
