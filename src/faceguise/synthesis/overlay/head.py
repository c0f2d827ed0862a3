"""A head simple enough to fit to five landmarks: a stack of ellipses, turned by roll and yaw.

Head coordinates are in eye distances. They start between the eyes, and run right and down.
"""

import math
from dataclasses import dataclass

import numpy as np

NOSE, MOUTH, CHIN = 0.57, 1.13, 1.92
WRAP = math.radians(105)  # how far round the head a texture reaches, either way
NOSE_DEPTH = 0.55
NOSE_BASE = 0.35  # where the nose sits on the line from eyes to mouth
_STEADYING = 0.3
# Limits that keep a head plausible when its landmarks are not.
_SMALLEST_UNIT_PX = 0.5
_LEAST_HEIGHT = 0.7  # of the gap between the eyes
_WIDTHS = 0.85, 1.2  # of the height
_NOSE_HEIGHTS = 0.3, 0.8
_WIDEST_SWING = 0.92  # the sine of 67 degrees


def _clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def _point(number: complex) -> np.ndarray:
    return np.array([number.real, number.imag])


@dataclass(frozen=True)
class Surface:
    """Half-width and depth at several heights, around an axis that lies `behind` the eyes."""

    heights: tuple[float, ...]
    widths: tuple[float, ...]
    depths: tuple[float, ...]
    behind: float
    closed: bool = False  # it goes on round the back of the head, past the texture's ends

    def section(self, height: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        width, depth = (np.interp(height, self.heights, sizes) for sizes in (self.widths, self.depths))
        return width.astype(np.float32), depth.astype(np.float32)


@dataclass(frozen=True)
class Pose:
    origin: np.ndarray
    right: np.ndarray  # one unit along each head axis, in pixels
    down: np.ndarray
    yaw: float
    nose: float  # the nose's height, which moves as the head nods

    @classmethod
    def of(cls, landmarks: np.ndarray) -> Pose:
        # Points are complex numbers, so dividing by `right` turns the head upright.
        left_eye, right_eye, nose, left_mouth, right_mouth = (complex(x, y) for x, y in landmarks.tolist())
        eyes, mouth = (left_eye + right_eye) / 2, (left_mouth + right_mouth) / 2
        eye_line, mouth_line, centre_line = right_eye - left_eye, right_mouth - left_mouth, mouth - eyes

        # Roll: the eyes say most, and the other two lines steady them in profile.
        across = eye_line + _STEADYING * (mouth_line - 1j * centre_line)
        right = across / abs(across) if across else 1 + 0j

        # The height of one head unit, which a nod shortens and a turn does not.
        eye_gap = abs(eye_line)
        tall = max((centre_line / right).imag / MOUTH, _LEAST_HEIGHT * eye_gap, _SMALLEST_UNIT_PX)

        # Yaw: how far the nose has swung off the centre line.
        nose_base = eyes + NOSE_BASE * centre_line
        swing = ((nose - nose_base) / right).real / tall / NOSE_DEPTH
        yaw = math.asin(_clamp(swing, -_WIDEST_SWING, _WIDEST_SWING))

        frontal_gap = eye_gap / math.cos(yaw)
        wide = tall * _clamp((frontal_gap / tall + 1) / 2, *_WIDTHS)
        nose_height = _clamp(((nose - eyes) / right).imag / tall, *_NOSE_HEIGHTS)
        return cls(_point(eyes), _point(right * wide), _point(right * tall * 1j), yaw, nose_height)

    @property
    def scale(self) -> float:
        return math.hypot(*self.right)

    def to_image(self, points: np.ndarray) -> np.ndarray:
        return self.origin + points @ np.stack([self.right, self.down])

    def to_head(self, left: int, top: int, right: int, bottom: int) -> tuple[np.ndarray, np.ndarray]:
        """The head coordinates of every pixel in a box."""
        x = np.arange(left, right, dtype=np.float32) + float(0.5 - self.origin[0])
        y = np.arange(top, bottom, dtype=np.float32)[:, None] + float(0.5 - self.origin[1])
        (a, b), (c, d) = ((axis / (axis @ axis)).tolist() for axis in (self.right, self.down))
        return a * x + b * y, c * x + d * y
