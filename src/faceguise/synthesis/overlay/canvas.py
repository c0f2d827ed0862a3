"""A flat texture that wraps round the head: angle across, height down."""

from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator

from faceguise.synthesis.overlay.head import WRAP, Surface

BRIGHTEST = 1.5  # shading that a texture's 255 stands for
Pattern = Literal["plain", "stripes", "dots", "checks", "camouflage"]


class Canvas:
    """Layers of two inks, whose colours are chosen later, and of shadow."""

    def __init__(self, surface: Surface, columns: int, random: Generator, pattern: Pattern | None = None) -> None:
        self.random, self.asked_for = random, pattern
        self.pixel = 2 * WRAP / columns
        rows = round((surface.heights[-1] - surface.heights[0]) / self.pixel)
        angles = np.linspace(-WRAP, WRAP, columns, dtype=np.float32)
        heights = np.linspace(surface.heights[0], surface.heights[-1], rows, dtype=np.float32)
        self.angle, self.y = np.meshgrid(angles, heights)
        self.side = np.abs(self.angle)
        self.layers = np.zeros((rows, columns, 4), np.float32)  # first ink, second ink, darkening, alpha

    def inside(self, depth: np.ndarray, softness: float = 0) -> np.ndarray:
        """Coverage of the shape in which `depth` is positive."""
        return np.clip(0.5 + depth / max(self.pixel, softness), 0, 1)

    def noise(self, across: int, down: int) -> np.ndarray:
        coarse = self.random.standard_normal((down, across), np.float32)
        return cv2.resize(coarse, self.y.shape[::-1], interpolation=cv2.INTER_CUBIC)

    def add(self, cover: np.ndarray, shade: np.ndarray | float, second_ink: np.ndarray | float = 0) -> None:
        ink = cover * np.clip(shade, 0, BRIGHTEST) / BRIGHTEST
        self.layers *= 1 - cover[..., None]
        self.layers += np.dstack([ink * (1 - second_ink), ink * second_ink, cover, cover])

    def shade(self, amount: np.ndarray) -> None:
        """Darken what has been drawn."""
        self.layers[..., :2] *= 1 - amount[..., None]

    def darken(self, amount: np.ndarray) -> None:
        """Darken the face behind."""
        self.layers[..., 2] += amount * (1 - self.layers[..., 2])

    def cast_shadow(self, strength: float, reach: float) -> None:
        spread = cv2.GaussianBlur(self.layers[..., 3], (0, 0), reach / self.pixel)
        self.darken(strength * spread)

    def pattern(self) -> np.ndarray | float:
        """How much of the second ink a cloth shows. Unless one is asked for, most cloths are plain."""
        pitch = self.random.uniform(14, 30)
        across, down = np.sin(self.angle * pitch) / pitch, np.sin((self.y + 0.1 * self.angle**2) * pitch) / pitch
        depths = {
            "stripes": down,
            "dots": across + down - 1.2 / pitch,
            "checks": across * down * pitch,
            "camouflage": 0.03 * self.noise(22, 14) - 0.015,
        }
        drawn = [*depths, *["plain"] * 6][self.random.integers(len(depths) + 6)]
        name = self.asked_for or drawn
        return 0 if name == "plain" else 0.6 * self.inside(depths[name])
