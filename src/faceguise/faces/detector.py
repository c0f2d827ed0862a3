"""Finding faces and their five landmarks, with any of the detectors."""

import functools
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from faceguise.core.pretrained import DETECTORS
from faceguise.core.progress import say
from faceguise.errors import FaceguiseError, Unavailable, UnusablePhoto
from faceguise.faces.geometry import TYPICAL_LANDMARKS, Face
from faceguise.faces.mtcnn import Mtcnn
from faceguise.faces.single_shot import load_single_shot
from faceguise.photos.catalog import Box

NO_FACE = "no face found"
MTCNN, YUNET = "mtcnn", "yunet"
TURNED_DOUBT = 0.6  # the most doubt in a turned face, as a share of the doubt in the upright one
SMALLEST_PX = 24  # a smaller face tells nobody apart
SMALLEST_SHARE = 0.01  # of the photo's longer side, which bounds the work on a large one
SUBJECT_SHARE = 0.15  # of its shorter side. Smaller faces are the subject only if there is no other
# A rival this prominent, relative to the main face, makes it unclear whose photo this is.
RIVAL_PROMINENCE = 0.85


class Network(Protocol):
    SURE: float  # a face that scores this much is upright
    BEYOND_DOUBT: float  # and one that scores more needs no second look

    def find(self, image: np.ndarray, smallest_px: float) -> list[Face]: ...

    def find_patiently(self, image: np.ndarray, smallest_px: float) -> list[Face]:
        """For dark, covered and small faces, when `find` has found none."""

    def describe(self, image: np.ndarray, box: np.ndarray) -> Face:
        """The face that roughly fills `box`."""

    def glance(self, image: np.ndarray, box: np.ndarray) -> Face:
        """As `describe`, from one small look."""

    def refined(self, image: np.ndarray, face: Face) -> Face:
        """With the best landmarks that it can give."""


@dataclass(frozen=True)
class Detector:
    """One instance serves many threads."""

    name: str  # what `load_detector` takes
    network: Network

    def faces(self, image: np.ndarray, upright: bool = False) -> list[Face]:
        """Every face, the most prominent first. Unless it is known to be `upright`, the photo may lie on any side."""
        return [
            face if face.confidence > self.network.BEYOND_DOUBT else self.network.refined(image, face)
            for face in self._search(image, _smallest_px(image), upright)
        ]

    def main_face(self, image: np.ndarray) -> Face:
        """The face of the person whom the photo is of."""
        faces = self._search(image, max(_smallest_px(image), SUBJECT_SHARE * min(image.shape[:2])), upright=False)
        if not faces:
            raise UnusablePhoto(NO_FACE)
        if len(faces) > 1 and _prominence(faces[1], image) > RIVAL_PROMINENCE * _prominence(faces[0], image):
            raise UnusablePhoto("several faces, none clearly the subject: crop it, or give its box in photos.csv")
        return self.network.refined(image, faces[0])  # always, since a gallery is made of these

    def face_in(self, image: np.ndarray, box: Box | None = None) -> Face:
        """Landmarks for a face whose box is known. With no box, the whole image is the face."""
        corners = np.array(box or (0, 0, image.shape[1], image.shape[0]), float)
        centre, size = (corners[:2] + corners[2:]) / 2, corners[2:] - corners[:2]
        if (centre < 0).any() or (centre > image.shape[1::-1]).any():
            raise UnusablePhoto("its face box lies outside the photo")
        face = self.network.describe(image, corners)
        if face.confidence < 0.2:
            return Face(corners, corners[:2] + TYPICAL_LANDMARKS * size, face.confidence, corners)
        return replace(self.network.refined(image, face), given=corners)

    def _search(self, image: np.ndarray, smallest_px: float, upright: bool) -> list[Face]:
        faces = self.network.find(image, smallest_px) or self.network.find_patiently(image, _smallest_px(image))
        if not upright and _best(faces) < self.network.SURE:
            faces = self._turned(image, smallest_px, _best(faces)) or faces
        return sorted(faces, key=lambda face: -_prominence(face, image))

    def _turned(self, image: np.ndarray, smallest_px: float, upright_score: float) -> list[Face]:
        """The faces of the photo on another side, if they look much more like faces there."""

        def find(turns: int) -> list[Face]:
            turned = np.ascontiguousarray(np.rot90(image, turns))
            return [face.turned_back(turns, turned.shape) for face in self.network.find(turned, smallest_px)]

        faces = max(map(find, (1, 2, 3)), key=_best)
        doubt = 1 - _best(faces)
        # A mask can pass for a forehead, so only a sure face overrules a fair one that is upright.
        allowed = (1 - self.network.SURE) * (1 if upright_score > 0.5 else 1.5)
        return faces if doubt < min(TURNED_DOUBT * (1 - upright_score), allowed) else []


def load_detector(choice: str | Path | None = None) -> Detector:
    """`yunet`, `scrfd`, `mtcnn` or an ONNX file. With no choice, YuNet if it can be had."""
    return _named(str(choice)) if choice else _default(os.environ.get("FACEGUISE_DETECTOR"))


@functools.cache
def _default(preferred: str | None) -> Detector:
    try:
        return _named(preferred or YUNET)
    except Unavailable as error:
        say(f"{error} Until then, faces are found by MTCNN, which misses many masked ones.")
        return _named(MTCNN)


@functools.cache
def _named(choice: str) -> Detector:
    name = choice.casefold()
    if name == MTCNN:
        return Detector(name, Mtcnn())
    if name in DETECTORS:
        return Detector(name, load_single_shot(DETECTORS[name].fetch()))
    if not name.endswith(".onnx"):
        raise FaceguiseError(f"There is no detector {choice!r}. Give {', '.join(DETECTORS)}, {MTCNN} or an ONNX file.")
    return Detector(str(Path(choice).resolve()), load_single_shot(Path(choice)))


def _smallest_px(image: np.ndarray) -> float:
    """In a thumbnail, the face may be all that there is."""
    return max(min(SMALLEST_PX, 0.3 * min(image.shape[:2])), SMALLEST_SHARE * max(image.shape[:2]))


def _best(faces: Iterable[Face]) -> float:
    return max((face.confidence for face in faces), default=0)


def _prominence(face: Face, image: np.ndarray) -> float:
    """Large and central faces score high."""
    off_centre = np.linalg.norm((face.box[:2] + face.box[2:]) / 2 / image.shape[1::-1] - 0.5)
    return float(face.height * (1 - off_centre))
