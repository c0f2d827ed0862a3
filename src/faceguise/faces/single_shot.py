"""YuNet (Wu et al., 2023) and SCRFD (Guo et al., 2021), which predict boxes and landmarks on three grids.

Both run in ONNX Runtime, where YuNet is over twice as fast as in OpenCV's `FaceDetectorYN`, and serves many threads.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from faceguise.core.graphs import free_sizes
from faceguise.core.pretrained import DETECTORS
from faceguise.core.runtime import Session
from faceguise.errors import FaceguiseError
from faceguise.faces.geometry import MIRRORED_POINTS, TEMPLATE, Face, Nudge, cut, frame_of, squared, suppress, transform
from faceguise.photos.images import brightened, resize

STRIDES = 8, 16, 32
FINEST_FACE = 20  # pixels at which the smallest face that is wanted is shown to the network
LEVEL_STEP = 4
COARSEST_SIDE = 128  # at which a face that fills the photo is easiest to see
BORDER = 32  # around the coarsest level, in which a face may reach past the edge
PROPOSED, MOST_CANDIDATES = 0.1, 1000
LARGE_SHARE = 0.2  # of the photo's shorter side. Nearly all that is mistaken for a face is smaller
THUMBNAIL_SIDE = 256
DARK = 70  # mean grey level
# Boxes, landmarks and scores.
Predictions = tuple[np.ndarray, np.ndarray, np.ndarray]


class View(NamedTuple):
    """A square look at a face, in pixels."""

    side: int
    face_width: int
    face_height: int


class Thresholds(NamedTuple):
    small: float
    large: float
    alone: float  # for the best large candidate in a photo with no other face
    filling: float  # for the whole photo, as a tight crop


GLANCE = View(96, 64, 64)
CLOSE_UPS = View(160, 96, 96), View(96, 48, 48)
TIGHT_VIEWS = View(192, 128, 128), View(224, 160, 160), View(224, 128, 160)


class SingleShot:
    """Proposes faces at a few scales, then judges each one and places its landmarks in close-ups."""

    NAME: str
    THRESHOLDS: Thresholds
    SURE: float
    BEYOND_DOUBT = 1.0  # so clear a face is spared the further looks, which take most of the time
    LEVEL_VIEWS: Sequence[View] = ()  # last looks, with the face set level, for better landmarks

    def __init__(self, session: Session) -> None:
        self._session = session

    def find(self, image: np.ndarray, smallest_px: float) -> list[Face]:
        faces = [
            face
            for face in self._candidates(image, smallest_px, hopeless=self.THRESHOLDS.alone)
            if face.confidence > (self.THRESHOLDS.large if _is_large(face, image) else self.THRESHOLDS.small)
        ]
        boxes, scores = np.array([face.box for face in faces]), np.array([face.confidence for face in faces])
        return [faces[index] for index in suppress(boxes, scores, 0, 0.3)] if faces else []

    def find_patiently(self, image: np.ndarray, smallest_px: float) -> list[Face]:
        whole = self._judge(image, frame_of(np.array([0, 0, *image.shape[1::-1]])), TIGHT_VIEWS)
        if whole.confidence > self.THRESHOLDS.filling and self._is_borne_out(image, whole):
            return [whole]
        large = [face for face in self._candidates(image, smallest_px) if _is_large(face, image)]
        best = max(large, key=lambda face: face.confidence, default=None)
        if best and best.confidence > self.THRESHOLDS.alone and self._is_borne_out(image, best):
            return [best]
        return self.find(brightened(image) if image.mean() < DARK else image, smallest_px)

    def _is_borne_out(self, image: np.ndarray, doubtful: Face) -> bool:
        """A thumbnail was most likely cut around a face. A larger photo may show anything, and must convince again."""
        if max(image.shape[:2]) <= THUMBNAIL_SIDE or not self.LEVEL_VIEWS:
            return True
        return self._judge(image, doubtful.level_frame(), self.LEVEL_VIEWS).confidence > self.THRESHOLDS.large

    def describe(self, image: np.ndarray, box: np.ndarray) -> Face:
        rough = self._judge(image, frame_of(box), TIGHT_VIEWS)
        closer = self._judge(image, frame_of(squared(rough.box)), CLOSE_UPS)
        return max(rough, closer, key=lambda face: face.confidence)

    def glance(self, image: np.ndarray, box: np.ndarray) -> Face:
        return self._judge(image, frame_of(box), [GLANCE], hopeless=math.inf)

    def _candidates(self, image: np.ndarray, smallest_px: float, hopeless: float = 0) -> list[Face]:
        coarsest, *finer = _scales(max(image.shape[:2]), smallest_px)
        levels = [self._propose(image, coarsest, BORDER), *(self._propose(image, scale, 0) for scale in finer)]
        boxes, landmarks, scores = map(np.concatenate, zip(*levels, strict=True))
        large_enough = (boxes[:, 2:] - boxes[:, :2]).max(1) > 0.7 * smallest_px
        chosen = suppress(boxes, scores * large_enough, PROPOSED, 0.3)[:MOST_CANDIDATES]
        proposed = (Face(boxes[row], landmarks[row], float(scores[row])) for row in chosen)
        return [self._checked(image, face, hopeless) for face in proposed]

    def _checked(self, image: np.ndarray, proposed: Face, hopeless: float) -> Face:
        if proposed.confidence > self.BEYOND_DOUBT:
            return proposed
        return self._judge(image, frame_of(squared(proposed.box)), CLOSE_UPS, hopeless)

    def _propose(self, image: np.ndarray, scale: float, border: int) -> Predictions:
        width, height = (max(1, round(side * scale)) for side in image.shape[1::-1])
        right, bottom = (border + -side % STRIDES[-1] for side in (width, height))
        # Down to half the size, the quick interpolation skips no pixel.
        scaled = cv2.resize(image, (width, height)) if 0.5 <= scale < 1 else resize(image, width, height)
        level = cv2.copyMakeBorder(scaled, border, bottom, border, right, cv2.BORDER_CONSTANT)
        boxes, landmarks, scores = self._predict(level, PROPOSED)
        return (boxes - border) / scale, (landmarks - border) / scale, scores

    def refined(self, image: np.ndarray, face: Face) -> Face:
        if not self.LEVEL_VIEWS or not face.confidence:
            return face
        # The box gives the scale. Landmarks that a mask has squeezed would lead to ones squeezed further.
        closer = self._judge(image, face.level_frame(), self.LEVEL_VIEWS)
        return replace(face, landmarks=closer.landmarks) if closer.confidence else face

    def _judge(self, image: np.ndarray, frame: np.ndarray, views: Sequence[View], hopeless: float = 0) -> Face:
        """The mean of all that the network says of the face that fills `frame`, in each view and its mirror image.

        A first look that scores below `hopeless` is the only one.
        """
        looks = (look for view in views for look in self._looks(image, frame, view))
        opinions = [next(looks)]
        if opinions[0][2].max(initial=0) >= hopeless:
            opinions += looks
        boxes, landmarks, scores = map(np.concatenate, zip(*opinions, strict=True))
        if not len(scores):
            return Face(transform(frame, np.array([[0, 0], [1, 1]])).ravel(), transform(frame, TEMPLATE), 0)
        confidence = np.mean([opinion[2].max(initial=0) for opinion in opinions])
        return Face(np.average(boxes, 0, scores**4), np.average(landmarks, 0, scores**4), float(confidence))

    def _looks(self, image: np.ndarray, frame: np.ndarray, view: View) -> Iterator[Predictions]:
        """At the view, and then at its mirror image."""
        axes = frame[:, :2] * view.side / [view.face_width, view.face_height]
        wider = np.column_stack([axes, transform(frame, np.array([0.5, 0.5])) - axes.sum(1) / 2])
        crop = cut(image, wider, view.side, densest=2, border=cv2.BORDER_CONSTANT)
        yield self._central_face(crop, wider, view)
        corners, points, scores = self._central_face(cv2.flip(crop, 1), Nudge(mirrored=True).applied_to(wider), view)
        yield corners, points[:, MIRRORED_POINTS], scores

    def _central_face(self, crop: np.ndarray, frame: np.ndarray, view: View) -> Predictions:
        """In the coordinates of the photo, in which the crop lies at `frame`."""
        boxes, landmarks, scores = self._predict(crop, 0.02)
        off_centre = np.abs(boxes[:, :2] + boxes[:, 2:] - view.side).max(1) / 2
        fits = (off_centre < 0.3 * view.face_height) & (boxes[:, 3] - boxes[:, 1] > 0.5 * view.face_height)
        corners = np.sort(transform(frame, boxes[fits].reshape(-1, 2, 2) / view.side), axis=1).reshape(-1, 4)
        return corners, transform(frame, landmarks[fits] / view.side), scores[fits]

    def _predict(self, image: np.ndarray, least: float) -> Predictions:
        expected = DETECTORS[self.NAME].preprocessing
        planes = np.array([cv2.split(image)[:: -1 if expected["channels"] == "bgr" else 1]], np.float32)
        if expected["mean"]:
            planes = (planes - expected["mean"]) / expected["deviation"]
        grids = itertools.batched(self._session(planes), len(STRIDES), strict=True)
        heads = [np.concatenate([grid.reshape(-1, grid.shape[-1]) for grid in head]) for head in grids]
        scores, box_codes, point_codes = self._heads(heads)
        chosen = np.flatnonzero(scores > least)
        every_cell = _cells(*image.shape[:2])
        anchors = len(scores) // len(every_cell)
        cells = every_cell[chosen // anchors, None]
        places, strides = cells[..., :2], cells[..., 2:]
        boxes = (places + self._corners(box_codes[chosen].reshape(-1, 2, 2))) * strides
        landmarks = (places + point_codes[chosen].reshape(-1, 5, 2)) * strides
        return boxes.reshape(-1, 4), landmarks, scores[chosen]

    def _heads(self, outputs: list[np.ndarray]) -> Predictions:
        """Each anchor's score, and its codes for boxes and landmarks."""
        raise NotImplementedError

    def _corners(self, codes: np.ndarray) -> np.ndarray:
        """Two corners of each box, in strides from its cell."""
        raise NotImplementedError


class YuNet(SingleShot):
    NAME = "yunet"
    THRESHOLDS = Thresholds(small=0.7, large=0.5, alone=0.3, filling=0.22)
    SURE, BEYOND_DOUBT = 0.88, 0.91
    LEVEL_VIEWS = View(128, 72, 72), View(256, 192, 192)

    def _heads(self, outputs: list[np.ndarray]) -> Predictions:
        face, thing, boxes, landmarks = outputs
        return np.sqrt(face * thing).ravel(), boxes, landmarks

    def _corners(self, codes: np.ndarray) -> np.ndarray:
        centre, size = codes[:, :1], np.exp(codes[:, 1:])
        return centre + size * [[-0.5], [0.5]]


class Scrfd(SingleShot):
    NAME = "scrfd"
    THRESHOLDS = Thresholds(small=0.5, large=0.4, alone=0.25, filling=0.2)
    SURE = 0.76

    def _heads(self, outputs: list[np.ndarray]) -> Predictions:
        scores, boxes, landmarks = outputs
        return scores.ravel(), boxes, landmarks

    def _corners(self, codes: np.ndarray) -> np.ndarray:
        return codes * [[-1], [1]]


def load_single_shot(path: Path) -> SingleShot:
    session = Session(path, rewrite=free_sizes)
    kind = {12: YuNet, 9: Scrfd}.get(len(session.outputs))
    if kind is None or len(session.inputs) != 1:
        raise FaceguiseError(f"{path} is no face detector that can be used: give YuNet, or an SCRFD with landmarks.")
    return kind(session)


@functools.lru_cache(maxsize=16)
def _cells(height: int, width: int) -> np.ndarray:
    """The column, row and stride of each cell, in the order of the network's outputs."""
    grids = []
    for stride in STRIDES:
        rows, columns = np.indices((height // stride, width // stride)).reshape(2, -1)
        grids.append(np.column_stack([columns, rows, np.full_like(rows, stride)]))
    return np.concatenate(grids)


def _scales(longest_side: int, smallest_px: float) -> list[float]:
    """From the one that shows the whole photo small to the one that shows the smallest faces large enough."""
    coarsest, finest = COARSEST_SIDE / longest_side, FINEST_FACE / smallest_px
    steps = math.ceil(math.log(finest / coarsest, LEVEL_STEP)) if finest > 1.3 * coarsest else 0
    return [coarsest * (finest / coarsest) ** (step / max(steps, 1)) for step in range(steps + 1)]


def _is_large(face: Face, image: np.ndarray) -> bool:
    return face.height > LARGE_SHARE * min(image.shape[:2])
