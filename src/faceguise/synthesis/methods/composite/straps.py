"""Ear loops, temples and bridges. They are too thin to be lifted from a photo, so they are drawn."""

import math

import cv2
import numpy as np

from faceguise.synthesis.methods.composite.views import View
from faceguise.synthesis.overlay.head import Pose

_EAR_ACROSS, _EAR_BEHIND = 1.1, 0.95  # from the point between the eyes
_HIDING_TURN = 0.25  # radians past which the far ear is out of sight
# The height at which each meets the ear, and the slant of the direction in which its corner is the outermost point.
_LOOPS, _TEMPLES = [(0.0, -1.0), (0.75, 0.6)], [(-0.05, -0.5)]
_BRIDGE = np.array([[-0.3, -0.07], [0.3, -0.07]])


def straps_of(cover: np.ndarray, view: View) -> np.ndarray:
    """Their middle lines."""
    lines, pose = np.zeros(cover.shape, np.uint8), Pose.of(view.landmarks)
    if not view.add_on.straps or not cover.any():
        return lines > 0
    points = np.dstack(pose.to_head(0, 0, *cover.shape))[cover]
    eyewear = view.add_on.hides == "eyes"
    straps = [_BRIDGE] if eyewear else []
    for side in (side for side in (-1, 1) if side * pose.yaw < _HIDING_TURN):
        ear = side * _EAR_ACROSS * math.cos(pose.yaw) - _EAR_BEHIND * math.sin(pose.yaw)
        for height, slant in _TEMPLES if eyewear else _LOOPS:
            x, y = points[(points @ [side, slant]).argmax()]
            if side * (ear - x) > 0:
                straps.append(np.array([[x - 0.03 * side, y], [ear, height]]))
    return cv2.polylines(lines, [pose.to_image(ends).astype(np.int32) for ends in straps], False, (1,)) > 0
