"""Tracing a pair of rims. A free outline would be lumpy and uneven, and bring the donor's brows along."""

import functools
import itertools

import cv2
import numpy as np

from faceguise.synthesis.methods.composite.shapes import depth_inside
from faceguise.synthesis.methods.composite.straps import distance_to_straps
from faceguise.synthesis.methods.composite.views import LUMA, View, logarithm

_CLEAR_LINE = 0.25  # more contrast counts no more, so that a brow can't outweigh a whole rim
_SIZE_BONUS = 0.25  # or the creases round the eye would often win
_NOSE_ROOM = 0.15  # how far the lower inner corner gives way
_LEAST_TOP = 0.17  # face units above the eye. A lower line is its lid


@functools.cache
def _candidates() -> np.ndarray:
    """Pairs of rounded boxes in face units, each about its eye: of shape (pairs, 2, points, 2)."""
    turns = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    circle = np.column_stack([np.cos(turns), np.sin(turns)])
    sizes = itertools.product((0.34, 0.38, 0.42, 0.46), (0.21, 0.25, 0.29, 0.33, 0.38), (2.4, 3.2))
    # They stand off the face, so they lead when it turns.
    places = list(itertools.product((0.07, 0.13), (-0.08, -0.04, 0, 0.04, 0.08), (-0.02, 0.02, 0.06, 0.1, 0.15)))
    pairs = []
    for half_width, half_height, squareness in sizes:
        x, y = (np.sign(circle) * np.abs(circle) ** (2 / squareness) * [half_width, half_height]).T
        outwards = x + _NOSE_ROOM * y.clip(0) * (1 - x / half_width) + half_width - 0.5
        pairs += [
            [np.column_stack([lead + side * (outwards + gap), y + lower]) for side in (-1, 1)]
            for gap, lead, lower in places
            if half_height - lower >= _LEAST_TOP
        ]
    return np.array(pairs)


def in_pixels(rims: np.ndarray, view: View) -> np.ndarray:
    left, right = view.landmarks[:2]
    across = right - left
    down = np.array([-across[1], across[0]]) * view.unit / max(np.linalg.norm(across), 1e-6)
    return view.landmarks[:2, None] + rims @ np.stack([across, down])


def line_contrast(view: View) -> np.ndarray:
    """How much darker each pixel is than what is around it."""
    around = cv2.medianBlur(view.image, 2 * round(0.11 * view.unit) + 1)
    return (logarithm(around @ LUMA) - logarithm(view.image @ LUMA)).astype(np.float32)


def along(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The image's values at points of shape (rows, columns, 2)."""
    x, y = np.moveaxis(points - 0.5, -1, 0).astype(np.float32, order="C")
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def depth_in_lenses(rims: np.ndarray, view: View) -> np.ndarray:
    """In face units."""
    side, fine = len(view.image), 4  # drawn larger and reduced, for a smooth line
    corners = (fine * in_pixels(rims, view)).astype(np.int32)
    lenses = cv2.fillPoly(np.zeros((fine * side,) * 2, np.uint8), list(corners), (1,))
    return cv2.resize(depth_inside(lenses > 0) / fine / view.unit, (side, side), interpolation=cv2.INTER_AREA)


def distance_to_frames(depth: np.ndarray, view: View) -> np.ndarray:
    """From each pixel to the rims of these lenses, their bridge or their temples."""
    return np.where(depth > 0, depth, np.minimum(-depth, distance_to_straps(depth > 0, view)))


def dark_lines(view: View) -> np.ndarray:
    """The evidence for the rims of clear glasses."""
    return np.sqrt((line_contrast(view) / _CLEAR_LINE).clip(0, 1) * ~view.eyes())


def traced(evidence: np.ndarray, view: View) -> tuple[np.ndarray, float]:
    """The rims that lie best on the evidence, and how much of them does, from 0 to 1."""
    points = in_pixels(_candidates(), view).reshape(len(_candidates()), -1, 2)
    scores = along(evidence, points).mean(1)
    areas = np.ptp(_candidates()[:, 0], axis=1).prod(1)
    best = (scores + _SIZE_BONUS * areas).argmax()
    return _candidates()[best], float(scores[best])
