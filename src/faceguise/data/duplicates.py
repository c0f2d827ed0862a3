"""Finding copies of a photo, and photos so alike that one gives the other away."""

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from faceguise.data.geometry import TEMPLATE, cut, similarity

# Correlations between thumbnails. A resized or recompressed copy stays above the first.
COPY = 0.998
NEAR_COPY = 0.985
_BLOCK = 1024


def thumbnail(image: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """The aligned face as a unit vector, so that a dot product is a correlation."""
    aligned = cut(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), similarity(TEMPLATE, landmarks) * len(image), 16)
    centred = aligned.ravel().astype(np.float32) - np.float32(aligned.mean())
    return centred / max(np.linalg.norm(centred), np.float32(1e-6))


def group_copies(thumbnails: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two labels per face: one shared by copies of a photo, one shared by near-copies too."""
    count = len(thumbnails)
    found = []
    for start in range(0, count, _BLOCK):
        scores = thumbnails[start : start + _BLOCK] @ thumbnails[: start + _BLOCK].T
        for threshold in (COPY, NEAR_COPY):
            rows, columns = np.nonzero(scores >= threshold)
            found.append((rows + start, columns))

    def labels(links: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        rows, columns = (np.concatenate(side) for side in zip(*links, strict=True))
        graph = coo_array((np.ones(len(rows), bool), (rows, columns)), (count, count))
        return connected_components(graph, directed=False)[1]

    return labels(found[::2]), labels(found[1::2])
