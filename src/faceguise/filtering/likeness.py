"""Is the face beside the edit still the source's? A judge that has seen the source may go by its background."""

import cv2
import numpy as np

from faceguise.faces.store import FaceSet
from faceguise.synthesis.regions import INNER_FACE, aligned

LEAST_LIKENESS = 0.6
_LEAST_SHARE = 0.15  # of the face, that must be left to compare


def likenesses(sources: FaceSet, results: FaceSet, region: np.ndarray) -> np.ndarray:
    """Row by row, the correlation of the features outside the region. NaN where the variant leaves too few."""
    visible = INNER_FACE & (cv2.dilate(region, np.ones((3, 3))) < 0.1)
    if visible.sum() < _LEAST_SHARE * INNER_FACE.sum():
        return np.full(len(results), np.nan)
    return np.array(
        [
            float(_features(source, landmarks, visible) @ _features(result, landmarks, visible))
            for before, after in zip(sources.batches(256), results.batches(256), strict=True)
            for source, result, landmarks in zip(before.images(), after.images(), before.landmarks, strict=True)
        ]
    )


def _features(image: np.ndarray, landmarks: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """Without the broad shading that all faces share, and with no one strong edge deciding."""
    grey = np.log(aligned(image, landmarks).mean(2) + 12)
    detail = np.tanh((grey - cv2.GaussianBlur(grey, (0, 0), 1)) / 0.03)[visible]
    return detail / max(np.linalg.norm(detail), 1e-6)
