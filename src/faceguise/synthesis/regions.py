"""Where on a face a variant lies, as a map over the aligned face."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from faceguise.faces.geometry import TEMPLATE, cut, invert, similarity
from faceguise.faces.store import FaceSet

SIDE = 48
# The aligned template, shrunk to leave room for hats and chins.
_POINTS = (TEMPLATE - 0.5) * 0.7 + 0.5
INNER_FACE = cv2.ellipse(np.zeros((SIDE, SIDE), np.uint8), (24, 27), (11, 15), 0, 0, 360, (1,), cv2.FILLED) > 0
_EYES, _LOWER_FACE = (0.25, 0.39, 0.75, 0.58), (0.25, 0.5, 0.75, 0.96)
_KNOWN_BOXES = {
    **dict.fromkeys(["glasses", "eyeglasses", "sunglasses", "spectacles"], _EYES),
    **dict.fromkeys(["mask", "surgical", "cloth", "respirator"], _LOWER_FACE),
    **dict.fromkeys(["smile", "smiling"], (0.31, 0.58, 0.69, 0.84)),
    **dict.fromkeys(["mustache", "moustache"], (0.36, 0.62, 0.64, 0.76)),
    **dict.fromkeys(["cap", "hat", "wig"], (0.1, 0, 0.9, 0.42)),
    **dict.fromkeys(["beard", "goatee"], (0.25, 0.6, 0.75, 0.98)),
    **dict.fromkeys(["make-up", "makeup"], (0.37, 0.68, 0.63, 0.8)),
    "scarf": (0.2, 0.53, 0.8, 1),
}


def aligned(image: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    return cut(image, similarity(_POINTS, landmarks * len(image)), SIDE)


def placed(region: np.ndarray, landmarks: np.ndarray, size: int) -> np.ndarray:
    """The region over a crop of `size` pixels with these landmarks."""
    return cut(region, invert(similarity(_POINTS * SIDE, landmarks)), size, densest=1)


def close_up(region: np.ndarray, image: np.ndarray, landmarks: np.ndarray, size: int) -> np.ndarray:
    """The square around the region, cut from a face crop."""
    left, top, width, height = cv2.boundingRect((region > 0.5 * region.max()).astype(np.uint8))
    centre, side = np.array([left + width / 2, top + height / 2]), 1.15 * max(width, height)
    return cut(image, similarity((_POINTS * SIDE - centre) / side + 0.5, landmarks * len(image)), size)


def find_region(variant: str, plain: FaceSet, examples: FaceSet) -> np.ndarray:
    """Common names have a fixed region. For others, it is where the two mean faces differ."""
    region = np.zeros((SIDE, SIDE), np.float32)
    parts = variant.split("+")
    if all(part in _KNOWN_BOXES for part in parts):
        for part in parts:
            left, top, right, bottom = (round(edge * SIDE) for edge in _KNOWN_BOXES[part])
            region[top:bottom, left:right] = 1
    elif not len(examples):
        region[:] = 1
    else:
        # People who appear on both sides cancel out.
        shared = plain.where(person=examples.people)
        difference = np.abs(_mean_face(examples) - _mean_face(shared if len(shared) else plain)).mean(2)
        if np.median(difference) > 12:  # everything changes, as under another light
            return np.ones_like(region)
        difference = cv2.GaussianBlur(difference, (0, 0), 1.5) * cv2.createHanningWindow(region.shape, cv2.CV_32F)
        region = cv2.dilate((difference >= 0.45 * difference.max()).astype(np.float32), np.ones((5, 5)))
    return cv2.GaussianBlur(region, (0, 0), 0.8)


def _mean_face(faces: FaceSet) -> np.ndarray:
    some = faces.sample(500)
    return np.array([aligned(*face) for face in zip(some.images(), some.landmarks, strict=True)], np.float32).mean(0)


@dataclass(frozen=True)
class FlatPatch:
    """The control for every painter: it blacks out the variant's region of a face crop."""

    regions: Mapping[str, np.ndarray]

    @property
    def variants(self) -> Sequence[str]:
        return list(self.regions)

    def crop_for(self, variant: str) -> None:
        return None

    def paint(
        self, image: np.ndarray, landmarks: np.ndarray, variant: str, seed: int, person: str = ""
    ) -> tuple[np.ndarray, np.ndarray]:
        covered = placed(self.regions[variant], landmarks / len(image), len(image)) > 0.7
        return image * ~covered[..., None], covered.astype(np.uint8) * 255
