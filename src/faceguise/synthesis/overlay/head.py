"""A head simple enough to fit to five landmarks: a stack of ellipses, turned by roll and yaw.

Head coordinates are in eye distances. They start between the eyes, and run right and down.
"""

import math
from dataclasses import dataclass

import numpy as np

NOSE, MOUTH, CHIN = 0.57, 1.13, 1.92
WRAP = math.radians(105)  # how far round the head a texture reaches, either way
_NOSE_DEPTH = 0.55


@dataclass(frozen=True)
class Surface:
    """Half-width and depth at several heights, around an axis that lies `behind` the eyes."""

    heights: tuple[float, ...]
    widths: tuple[float, ...]
    depths: tuple[float, ...]
    behind: float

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
    def of(cls, landmarks: np.ndarray) -> "Pose":
        left_eye, right_eye, nose, left_mouth, right_mouth = (complex(x, y) for x, y in landmarks.tolist())
        eyes, mouth = (left_eye + right_eye) / 2, (left_mouth + right_mouth) / 2
        across = right_eye - left_eye + 0.3 * (right_mouth - left_mouth - 1j * (mouth - eyes))
        right = across / (abs(across) or 1) or 1 + 0j
        span = abs(right_eye - left_eye)
        tall = max(((mouth - eyes) / right).imag / MOUTH, 0.7 * span, 0.5)
        turned = ((nose - 0.65 * eyes - 0.35 * mouth) / right).real / tall / _NOSE_DEPTH
        yaw = math.asin(min(max(turned, -0.92), 0.92))
        wide = min(max((span / math.cos(yaw) + tall) / 2, 0.85 * tall), 1.2 * tall)
        nose_height = min(max(((nose - eyes) / right).imag / tall, 0.3), 0.8)
        origin, right_px, down_px = (np.array([z.real, z.imag]) for z in (eyes, right * wide, right * tall * 1j))
        return cls(origin, right_px, down_px, yaw, nose_height)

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
