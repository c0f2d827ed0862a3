"""Painting the faces in a whole photo, at its own resolution and depth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from faceguise.faces.geometry import Face, bounds, cut, paste
from faceguise.files import seed_from
from faceguise.photos.originals import as_rgb
from faceguise.synthesis.painter import Painter, plan

LARGEST_CROP = 512  # of a generator
LARGEST_DRAWN_FACE = 1024  # the overlay's textures hold no finer detail
REACH = 1  # how far a drawing may lie beyond the face's box, in box sides


@dataclass(frozen=True)
class _Target:
    photo: np.ndarray
    white: int
    edit_map: np.ndarray | None

    def paste(self, frame: np.ndarray, before: np.ndarray, after: np.ndarray, alpha: np.ndarray) -> None:
        paste(self.photo, frame, before, after, alpha, self.white)
        if self.edit_map is not None:
            cover = alpha[..., None]
            paste(self.edit_map[..., None], frame, np.zeros_like(cover), cover, alpha)


def paint_faces(
    photo: np.ndarray,
    faces: Sequence[Face],
    painters: Sequence[Painter],
    variant: str,
    seed: int,
    white: int = 255,
    edit_map: np.ndarray | None = None,
) -> None:
    """Put the variant on every face, in `photo` itself. Pixels outside the edits keep their values.

    The edits' alpha is added to `edit_map`, a uint8 array of the photo's height and width.
    """
    target = _Target(photo, white, edit_map)
    for number, face in enumerate(faces):
        for painter, part in plan(painters, variant):
            paint = _draw if painter.crop_for(part) is None else _paint_crop
            paint(target, face, painter, part, seed_from(seed, number, part))


def _paint_crop(target: _Target, face: Face, painter: Painter, variant: str, seed: int) -> None:
    frame = face.frame(painter.crop_for(variant) or "box")
    size = min(max(math.ceil(math.hypot(*frame[:, 0])), 32), LARGEST_CROP)
    crop = as_rgb(cut(target.photo, frame, size, densest=8), target.white)
    target.paste(frame, crop, *painter.paint(crop, face.landmarks_in(frame) * size, variant, seed))


def _draw(target: _Target, face: Face, painter: Painter, variant: str, seed: int) -> None:
    photo, side = target.photo, face.side
    left, top, right, bottom = bounds(face.box.reshape(2, 2) + REACH * side * np.array([[-1], [1]]), photo.shape)
    region, corner = photo[top:bottom, left:right], np.array([left, top])
    reduction = math.ceil(side / LARGEST_DRAWN_FACE)
    if reduction == 1 and photo.dtype == np.uint8 and photo.shape[2] == 3:
        region[:], alpha = painter.paint(region, face.landmarks - corner, variant, seed)
        if target.edit_map is not None:
            target.edit_map[top:bottom, left:right] = np.maximum(target.edit_map[top:bottom, left:right], alpha)
        return
    extent = np.array(region.shape[1::-1])
    size = np.maximum(extent // reduction, 1)
    before = as_rgb(cv2.resize(region, size.tolist(), interpolation=cv2.INTER_AREA), target.white)
    after, alpha = painter.paint(before, (face.landmarks - corner) * size / extent, variant, seed)
    if alpha.any():
        x, y, width, height = cv2.boundingRect(alpha)
        edit, scale = np.s_[y : y + height, x : x + width], extent / size
        frame = np.column_stack([np.diag(scale * [width, height]), corner + scale * [x, y]])
        target.paste(frame, before[edit], after[edit], alpha[edit])
