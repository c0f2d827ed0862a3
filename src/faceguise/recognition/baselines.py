"""Classical face recognisers, as baselines. Each names the probes from labelled training images."""

import cv2
import numpy as np
from skimage.feature import local_binary_pattern
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier

from faceguise.photos.images import resize

_SIDE, _CELLS = 64, 8


def _grey(images: np.ndarray) -> np.ndarray:
    return np.stack([cv2.cvtColor(resize(image, _SIDE), cv2.COLOR_RGB2GRAY) for image in images])


def _nearest_eigenface(training: np.ndarray, people: np.ndarray, probes: np.ndarray) -> np.ndarray:
    pca = PCA(min(100, len(training) - 1), whiten=True, random_state=0)
    neighbours = KNeighborsClassifier(1, metric="cosine").fit(
        pca.fit_transform(training.reshape(len(training), -1)), people
    )
    return neighbours.predict(pca.transform(probes.reshape(len(probes), -1)))


def eigenfaces(training: np.ndarray, people: np.ndarray, probes: np.ndarray) -> np.ndarray:
    return _nearest_eigenface(_grey(training) / 255, people, _grey(probes) / 255)


def tensor_robust_pca(training: np.ndarray, people: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """Eigenfaces of the low-rank part of each person's photos."""
    cleaned = _grey(training) / 255
    for person in set(people):
        cleaned[people == person] = low_rank_part(cleaned[people == person])
    return _nearest_eigenface(cleaned, people, _grey(probes) / 255)


def low_rank_part(tensor: np.ndarray, rounds: int = 60) -> np.ndarray:
    """Split a stack of images into low tubal rank plus sparse errors, by ADMM (Lu et al., 2020, Algorithm 1)."""
    weight, step = 1 / np.sqrt(len(tensor) * max(tensor.shape[1:])), 1e-2
    sparse = dual = low_rank = np.zeros_like(tensor)
    for _ in range(rounds):
        left, values, right = np.linalg.svd(np.fft.rfft(tensor - sparse - dual / step, axis=0), full_matrices=False)
        low_rank = np.fft.irfft(left * (values - 1 / step).clip(0)[:, None] @ right, len(tensor), axis=0)
        rest = tensor - low_rank - dual / step
        sparse = np.sign(rest) * (np.abs(rest) - weight / step).clip(0)
        dual, step = dual + step * (low_rank + sparse - tensor), step * 1.2
    return low_rank


def lbp_histograms(training: np.ndarray, people: np.ndarray, probes: np.ndarray) -> np.ndarray:
    def describe(images: np.ndarray) -> np.ndarray:
        cell = np.arange(_SIDE) * _CELLS // _SIDE
        offsets = 59 * (cell[:, None] * _CELLS + cell)
        codes = (local_binary_pattern(image, 8, 1, "nri_uniform").astype(int) + offsets for image in _grey(images))
        # Euclidean distance between square roots is the Hellinger distance between the histograms.
        return np.sqrt([np.bincount(code.ravel(), minlength=59 * _CELLS**2) for code in codes])

    return KNeighborsClassifier(1).fit(describe(training), people).predict(describe(probes))
