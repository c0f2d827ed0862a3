"""Where a face is, and the affine maps between a photo and its face crop.

Coordinates are continuous: the first pixel covers 0 to 1. A *frame* is a 2x3 matrix that maps the unit square
of a crop into the photo, so it does not depend on the crop's size in pixels.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import cv2
import numpy as np

from faceguise.photos.originals import strips

Crop = Literal["box", "aligned", "none"]
EmbedderCrop = Literal["box", "aligned", "stretched"]

# Eyes, nose tip and mouth corners in an aligned crop: ArcFace's template, which most ONNX embedders expect.
TEMPLATE = np.array([[38.29, 51.70], [73.53, 51.50], [56.03, 71.74], [41.55, 92.37], [70.73, 92.20]]) / 112
# The same in face units, which start between the eyes and make their gap 1.
FACE = (TEMPLATE - TEMPLATE[:2].mean(0)) / (TEMPLATE[1, 0] - TEMPLATE[0, 0])
MIRRORED_POINTS = [1, 0, 2, 4, 3]
# Where the landmarks of a frontal face typically lie in a box crop.
TYPICAL_LANDMARKS = np.array([[0.35, 0.41], [0.65, 0.41], [0.50, 0.57], [0.37, 0.72], [0.63, 0.72]])
BOX_MARGIN = 0.1
CORNERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
# FaceNet learned from tall face boxes stretched to squares, and does better on those.
STRETCH = np.array([0.84, 1.1])


@dataclass(frozen=True)
class Face:
    box: np.ndarray  # left, top, right, bottom
    landmarks: np.ndarray  # (5, 2)
    confidence: float
    given: np.ndarray | None = None  # a box from the user, which is then the crop
    turns: int = 0  # the quarter turns, anticlockwise, that would set the photo upright

    @property
    def height(self) -> float:
        """From brow to chin."""
        width, height = self.box[2:] - self.box[:2]
        return float(width if self.turns % 2 else height)

    def turned_back(self, turns: int, shape: tuple[int, ...]) -> Face:
        """This face, found in `np.rot90(photo, turns)` of this `shape`, in the photo itself."""
        axes, centre = _quarter_turns(turns), np.array(shape[1::-1]) / 2
        matrix = np.column_stack([axes, np.abs(axes) @ centre - axes @ centre])
        corners = np.sort(transform(matrix, self.box.reshape(2, 2)), axis=0)
        return Face(corners.ravel(), transform(matrix, self.landmarks), self.confidence, turns=turns)

    @property
    def doubtful(self) -> bool:
        """A given crop in which the detector sees nothing like a face."""
        return self.confidence < 0.02

    def surroundings(self, photo: np.ndarray) -> tuple[np.ndarray, Face]:
        """The part of the photo around this face, and the face within it."""
        reach = self.side * 0.6
        left, top, right, bottom = bounds(self.box.reshape(2, 2) + np.array([[-reach], [reach]]), photo.shape)
        if self.given is not None:
            return photo, self
        corner = np.array([left, top])
        moved = replace(self, box=self.box - np.tile(corner, 2), landmarks=self.landmarks - corner)
        return photo[top:bottom, left:right], moved

    def frame(self, crop: Crop | EmbedderCrop) -> np.ndarray:
        if crop == "aligned":
            return similarity(TEMPLATE, self.landmarks)
        if crop != "stretched" and self.given is not None:
            return frame_of(self.given)
        if crop == "stretched":
            return self.level_frame((1 + BOX_MARGIN) * STRETCH)
        return self._centred(_quarter_turns(self.turns) * self.side * (1 + BOX_MARGIN))

    def level_frame(self, scale: float | np.ndarray = 1) -> np.ndarray:
        """The square around the box, turned as the face is."""
        upright = self.frame("aligned")[:, :2]
        return self._centred(upright / (math.hypot(*upright[:, 0]) or 1) * self.side * scale)

    @property
    def side(self) -> float:
        """The longer one of its box."""
        return float((self.box[2:] - self.box[:2]).max())

    def _centred(self, axes: np.ndarray) -> np.ndarray:
        return np.column_stack([axes, (self.box[:2] + self.box[2:] - axes.sum(1)) / 2])

    @classmethod
    def of_crop(cls, size: int, landmarks: np.ndarray) -> Face:
        """The face in a box crop, whose landmarks are fractions of it."""
        half = np.array([-1, -1, 1, 1]) * size / 2
        return cls(size / 2 + half / (1 + BOX_MARGIN), landmarks * size, 1, size / 2 + half)

    @classmethod
    def around(cls, landmarks: np.ndarray) -> Face:
        """With the box that such landmarks typically have."""
        frame = similarity(TYPICAL_LANDMARKS, landmarks)
        centre, half = transform(frame, np.array([0.5, 0.5])), math.hypot(*frame[:, 0]) / 2 / (1 + BOX_MARGIN)
        return cls(np.concatenate([centre - half, centre + half]), landmarks, 1)

    def landmarks_in(self, frame: np.ndarray) -> np.ndarray:
        return transform(invert(frame), self.landmarks)


class Nudge(NamedTuple):
    """A small change to a crop, such as the error of a detector's landmarks."""

    reach: float = 1  # times its side
    down: float = 0  # as a share of its side
    mirrored: bool = False

    def applied_to(self, frame: np.ndarray) -> np.ndarray:
        axes = frame[:, :2] * self.reach * [-1 if self.mirrored else 1, 1]
        centre = transform(frame, np.array([0.5, 0.5 + self.down]))
        return np.column_stack([axes, centre - axes.sum(1) / 2])


class Window(NamedTuple):
    """A square on the middle line of a face, in face units."""

    side: float
    middle: float  # the height of its centre

    def frame(self, landmarks: np.ndarray) -> np.ndarray:
        return similarity((FACE - [0, self.middle]) / self.side + 0.5, landmarks)

    def bounds(self, landmarks: np.ndarray, shape: tuple[int, ...]) -> tuple[int, int, int, int]:
        return bounds(transform(self.frame(landmarks), CORNERS), shape)


def _quarter_turns(turns: int) -> np.ndarray:
    return np.linalg.matrix_power(np.array([[0, -1], [1, 0]]), turns)


def frame_of(box: np.ndarray) -> np.ndarray:
    return np.column_stack([np.diag(box[2:] - box[:2]), box[:2]])


def squared(boxes: np.ndarray) -> np.ndarray:
    centre = (boxes[..., :2] + boxes[..., 2:]) / 2
    half = (boxes[..., 2:] - boxes[..., :2]).max(-1, keepdims=True) / 2
    return np.concatenate([centre - half, centre + half], -1)


def suppress(boxes: np.ndarray, scores: np.ndarray, threshold: float, overlap: float) -> np.ndarray:
    """Indices of the boxes that survive non-maximum suppression, best first."""
    rectangles = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    return np.array(cv2.dnn.NMSBoxes(rectangles.tolist(), scores.tolist(), threshold, overlap), int)


def transform(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:, :2].T + matrix[:, 2]


def invert(matrix: np.ndarray) -> np.ndarray:
    return cv2.invertAffineTransform(matrix)


def similarity(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The rotation, scale and shift that best map one set of points onto another."""
    a, b = source @ [1, 1j], target @ [1, 1j]
    turn = np.vdot(a - a.mean(), b - b.mean()) / np.vdot(a - a.mean(), a - a.mean())
    shift = b.mean() - turn * a.mean()
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


def _between_pixels(frame: np.ndarray, size: int | np.ndarray) -> np.ndarray:
    """`frame` as OpenCV wants it: from crop pixel indices to photo pixel indices."""
    linear = frame[:, :2] / size
    return np.column_stack([linear, frame[:, 2] + linear.sum(1) / 2 - 0.5])


def cut(
    image: np.ndarray, frame: np.ndarray, size: int, densest: int = 16, border: int = cv2.BORDER_REPLICATE
) -> np.ndarray:
    """Cut the crop that `frame` describes. Large faces are sampled densely and averaged, against aliasing."""
    dense = size * min(max(math.ceil(math.hypot(*frame[:, 0]) / size - 0.25), 1), densest)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    matrix = _between_pixels(frame, dense)
    crop = cv2.warpAffine(image, matrix, (dense, dense), flags=flags, borderMode=border)
    return crop if dense == size else cv2.resize(crop, (size, size), interpolation=cv2.INTER_AREA)


def bounds(points: np.ndarray, shape: tuple[int, ...]) -> tuple[int, int, int, int]:
    """The whole pixels around `points`, clipped to an image of `shape`."""
    low, high = points.min(0).tolist(), points.max(0).tolist()
    left, right = (min(max(int(x), 0), shape[1]) for x in (low[0], high[0] + 1))
    top, bottom = (min(max(int(y), 0), shape[0]) for y in (low[1], high[1] + 1))
    return left, top, right, bottom


def paste(
    photo: np.ndarray, frame: np.ndarray, before: np.ndarray, after: np.ndarray, alpha: np.ndarray, white: int = 255
) -> None:
    """Put the edit from crop `before` to crop `after` into `photo`. Pixels with no alpha keep their values.

    `photo` may be grey, RGB or RGBA, of any depth. Its own alpha stays as it is.
    """
    left, top, right, bottom = bounds(transform(frame, CORNERS), photo.shape)
    if right <= left or bottom <= top:
        return
    cover = alpha[..., None].astype(np.float32) / 255
    paint = (after - (1 - cover) * before) * (white / 255)  # the edit's own colour, premultiplied
    if photo.shape[2] == 1:
        paint = paint.mean(2, keepdims=True)
    layer = np.dstack([paint, cover]).astype(np.float32)
    matrix = _between_pixels(frame, np.array(alpha.shape[::-1]))
    for rows in strips(bottom - top, right - left):
        region = photo[top:bottom, left:right, :3][rows]
        shifted = matrix - [[0, 0, left], [0, 0, top + rows.start]]
        warped = cv2.warpAffine(layer, shifted, region.shape[1::-1], flags=cv2.INTER_LINEAR)
        region[:] = (region * (1 - warped[..., -1:]) + warped[..., :-1]).round().clip(0, white)
