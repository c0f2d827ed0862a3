"""Ear loops, temples and bridges. They are too thin to be lifted from a photo, so they are drawn."""

import math
from collections.abc import Iterator

import numpy as np

from faceguise.synthesis.methods.composite.add_ons import AddOn
from faceguise.synthesis.methods.composite.views import View
from faceguise.synthesis.overlay.head import Pose

_EAR_BEHIND = 0.95  # the eyes
_HIDING_TURN = 0.25  # radians past which the far ear is out of sight
# Where each meets the ear, and the slant of the direction in which its corner is the outermost point.
_LOOPS, _TEMPLES = [(1.13, 0.0, -1.0), (1.13, 0.75, 0.6)], [(1.08, -0.05, -0.5)]
_STEEPEST = 2.5  # a steeper temple lies along the side of the head, out of sight
_BRIDGE = np.array([[-0.3, -0.07], [0.3, -0.07]])


def distance_to_straps(cover: np.ndarray, view: View) -> np.ndarray:
    """From each pixel to the middle of the nearest, in face units."""
    pose, distance = Pose.of(view.landmarks), np.full(cover.shape, np.inf)
    places = np.dstack(pose.to_head(0, 0, *cover.shape))
    for start, end in _straps(places[cover], pose, view.add_on) if view.add_on.straps and cover.any() else ():
        along = ((places - start) @ (end - start) / ((end - start) ** 2).sum()).clip(0, 1)
        distance = np.minimum(distance, np.linalg.norm(places - start - along[..., None] * (end - start), axis=2))
    return distance


def _straps(covered: np.ndarray, pose: Pose, add_on: AddOn) -> Iterator[np.ndarray]:
    """The two ends of each."""
    eyewear = add_on.hides == "eyes"
    if eyewear:
        yield _BRIDGE
    for side in (side for side in (-1, 1) if side * pose.yaw < _HIDING_TURN):
        for across, height, slant in _TEMPLES if eyewear else _LOOPS:
            ear = side * across * math.cos(pose.yaw) - _EAR_BEHIND * math.sin(pose.yaw)
            x, y = covered[(covered @ [side, slant]).argmax()]
            if side * (ear - x) > (abs(height - y) / _STEEPEST if eyewear else 0):
                yield np.array([[x - 0.03 * side, y], [ear, height]])
