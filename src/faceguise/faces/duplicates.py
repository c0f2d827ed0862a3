"""Finding copies of a photo, and photos so alike that one gives the other away."""

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from faceguise.faces.cropping import FaceCrop
from faceguise.faces.geometry import TEMPLATE, cut, similarity

# Correlations between thumbnails of faces.
COPY, NEAR_COPY = 0.998, 0.985
# Recompressing a photo moves its landmarks, so a merely similar face is a copy too if the whole scene is the same.
SIMILAR, SAME_SCENE = 0.95, 0.9999
_BLOCK = 1024


def thumbnails_of(crop: FaceCrop) -> np.ndarray:
    """The aligned face and the whole photo as unit vectors, so that a dot product is a correlation."""
    aligned = cut(crop.image, similarity(TEMPLATE, crop.landmarks) * len(crop.image), 16)
    rows = np.array([cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).ravel() for image in (aligned, crop.scene)], np.float32)
    rows -= rows.mean(1, keepdims=True)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-6)


def group_copies(thumbnails: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two labels per face: one shared by copies of a photo, one shared by near-copies too."""
    faces, scenes, count = thumbnails[:, 0], thumbnails[:, 1], len(thumbnails)
    copies, near_copies = [], []
    for start in range(0, count, _BLOCK):
        scores = faces[start : start + _BLOCK] @ faces[: start + _BLOCK].T
        rows, columns = np.nonzero(scores >= SIMILAR)
        alike, links = scores[rows, columns], np.stack([rows + start, columns])
        same_scene = (scenes[start : start + _BLOCK] @ scenes[: start + _BLOCK].T)[rows, columns] >= SAME_SCENE
        copies.append(links[:, same_scene | (alike >= COPY)])
        near_copies.append(links[:, same_scene | (alike >= NEAR_COPY)])

    def labels(found: list[np.ndarray]) -> np.ndarray:
        rows, columns = np.hstack(found)
        graph = coo_array((np.ones(len(rows), bool), (rows, columns)), (count, count))
        return connected_components(graph, directed=False)[1]

    return labels(copies), labels(near_copies)
