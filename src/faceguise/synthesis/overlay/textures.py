"""What is worn, as flat textures that wrap round the head: angle across, height down."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from faceguise.synthesis.overlay.head import CHIN, WRAP, Surface

BRIGHTEST = 1.5  # shading that a texture's 255 stands for

_JAW = Surface(
    heights=(-0.1, 0.2, 0.6, 0.95, 1.25, 1.55, 1.78, 1.93, 2.05, 2.1),
    widths=(1.16, 1.16, 1.14, 1.09, 1.0, 0.84, 0.64, 0.44, 0.22, 0.05),
    depths=(1.05, 1.15, 1.45, 1.42, 1.32, 1.2, 1.08, 0.92, 0.72, 0.6),
    behind=0.9,
)
_NECK = Surface(
    (0.2, 0.6, 1.2, 1.9, 2.5, 2.9), (1.2, 1.24, 1.24, 1.16, 1.3, 1.45), (1.2, 1.45, 1.4, 1.3, 1.2, 1.2), 0.9
)
_BROW = Surface((-0.6, 0.65), (1.16, 1.16), (0.85, 0.85), 0.62)


class Canvas:
    """Layers of two inks, whose colours are chosen later, and of shadow."""

    def __init__(self, surface: Surface, columns: int, random: Generator) -> None:
        self.random = random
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

    def cast_shadow(self, strength: float, reach: float) -> None:
        spread = cv2.GaussianBlur(self.layers[..., 3], (0, 0), reach / self.pixel)
        self.layers[..., 2] += strength * spread * (1 - self.layers[..., 2])


def _mask_outline(canvas: Canvas, peak: float) -> tuple[np.ndarray, np.ndarray]:
    """How deep inside the mask each point lies, and its place from the top edge (0) to the chin (1)."""
    uniform, side = canvas.random.uniform, canvas.side
    reach = uniform(1.3, 1.65)
    top = uniform(0.17, 0.36) + peak * (1 - np.exp(-((side / uniform(0.3, 0.5)) ** 2))) - 0.07 * side**2 + 0.02
    edge = reach + 0.5 * np.clip(canvas.y - 1.2, 0, None) - 0.1 * np.exp(-(((canvas.y - 0.9) / 0.3) ** 2))
    strap_top = np.interp(side, [reach - 0.1, WRAP], [float(top[0, np.abs(side[0] - reach).argmin()]) + 0.04, 0.0])
    straps = np.minimum(np.abs(canvas.y - strap_top), np.abs(canvas.y - 1.35 + 0.9 * (side - reach)))
    canvas.add(canvas.inside(0.016 - straps) * (side > reach - 0.15), 0.85, uniform() < 0.7)
    return np.minimum(canvas.y - top, edge - side), (canvas.y - top) / (CHIN + 0.1 - top)


def _rounding(canvas: Canvas, place: np.ndarray) -> np.ndarray:
    """Light from above: bright over the nose, dim at the cheeks and under the chin."""
    nose = np.exp(-((canvas.angle / 0.25) ** 2) - ((place - 0.17) / 0.2) ** 2)
    return (0.72 + 0.3 * np.cos(canvas.angle) + 0.1 * nose) * (1.04 - 0.42 * np.clip(place - 0.3, 0, 1) ** 1.6)


def _surgical(canvas: Canvas) -> None:
    uniform = canvas.random.uniform
    depth, place = _mask_outline(canvas, uniform(0.1, 0.2))
    bowed = place + 0.25 * (place - 0.45) * canvas.side**2 + 0.015 * canvas.noise(6, 4)
    phase = bowed * uniform(3.6, 5) + uniform()
    pleats = (phase % 1) ** 2 * canvas.inside(0.93 - phase % 1, 0.14) * canvas.inside(place - 0.16, 0.1)
    shade = _rounding(canvas, place) * (1.05 - uniform(0.15, 0.32) * pleats + 0.025 * canvas.noise(9, 12))
    canvas.add(canvas.inside(depth), shade, uniform(0.3, 0.9) * canvas.inside(0.06 - depth, 0.02))


def _cloth(canvas: Canvas) -> None:
    uniform = canvas.random.uniform
    depth, place = _mask_outline(canvas, uniform(0.14, 0.3))
    seam = uniform(0, 0.18) * np.exp(-((canvas.angle / 0.025) ** 2))
    creases = 0.05 * canvas.noise(5, 11) + 0.015 * canvas.noise(60, 40)
    hem = 0.12 * np.exp(-(((depth - 0.05) / 0.015) ** 2))
    canvas.add(canvas.inside(depth), _rounding(canvas, place) * (1 + creases - seam - hem), _print(canvas))


def _respirator(canvas: Canvas) -> None:
    uniform = canvas.random.uniform
    depth, place = _mask_outline(canvas, uniform(0.22, 0.34))
    ridge = uniform(-0.07, 0.07) * np.tanh(canvas.angle / 0.03) - 0.12 * np.exp(-((canvas.angle / 0.02) ** 2))
    welds = sum(np.exp(-(((place - at + 0.1 * canvas.side) / 0.012) ** 2)) for at in (0.3, 0.62, 0.8))
    shade = _rounding(canvas, place) * (1.03 + ridge - uniform(0.03, 0.12) * welds + 0.015 * canvas.noise(8, 8))
    canvas.add(canvas.inside(depth), shade)
    clip = np.minimum(0.025 - np.abs(depth - 0.11), np.minimum(0.3 - canvas.side, 0.3 - place))
    canvas.add(canvas.inside(clip) * (uniform() < 0.5), 0.6, 1)
    if uniform() < 0.35:
        valve = np.hypot(canvas.angle - canvas.random.choice([-0.5, 0, 0.5]), canvas.y - 1.12)
        canvas.add(canvas.inside(0.18 - valve), 0.9 - 0.3 * np.exp(-(((valve - 0.16) / 0.03) ** 2)), 0.5)


def _scarf(canvas: Canvas) -> None:
    uniform = canvas.random.uniform
    top = uniform(0.3, 0.5) + uniform(0, 0.12) * canvas.side + 0.02 * canvas.noise(7, 1)
    drape = canvas.y + uniform(0.1, 0.22) * canvas.angle**2 + uniform(-0.2, 0.2) * canvas.angle
    folds = np.abs(np.sin(drape * uniform(5, 8) + 0.7 * canvas.noise(5, 6))) ** 0.6
    shade = (0.75 + 0.25 * np.cos(canvas.angle)) * (0.6 + 0.45 * folds + 0.04 * canvas.noise(70, 50))
    canvas.add(canvas.inside(np.minimum(canvas.y - top, 2.85 - drape), 0.03), shade, _print(canvas))


def _print(canvas: Canvas) -> np.ndarray | float:
    pitch = canvas.random.uniform(14, 30)
    across, down = np.sin(canvas.angle * pitch) / pitch, np.sin((canvas.y + 0.1 * canvas.angle**2) * pitch) / pitch
    patterns = [down, across + down - 1.2 / pitch, across * down * pitch, 0.03 * canvas.noise(22, 14) - 0.015]
    choice = canvas.random.integers(2 * len(patterns) + 2)
    return 0.6 * canvas.inside(patterns[choice]) if choice < len(patterns) else 0


def _spectacles(canvas: Canvas, tinted: bool) -> None:
    uniform = canvas.random.uniform
    x = _BROW.widths[0] * np.sin(np.minimum(canvas.side, np.pi / 2))
    half_width, half_height = (uniform(0.43, 0.48), uniform(0.28, 0.41)) if tinted else (0.42, uniform(0.22, 0.36))
    middle, squareness = half_width + uniform(0.07, 0.11), uniform(2.1, 4)
    level = uniform(0.04, 0.11)
    down = (canvas.y - level) / half_height
    across = (x - middle - uniform(0, 0.06) * down.clip(0)) / (half_width * (1 - uniform(0, 0.14) * down.clip(0, 2)))
    power = np.where(down < 0, squareness + uniform(0, 2), squareness)
    depth = (1 - (np.abs(across) ** power + np.abs(down) ** power) ** (1 / power)) * half_height
    glint = np.exp(-(((canvas.angle % 0.95 - uniform(0.2, 0.7) + 0.4 * canvas.y) / 0.09) ** 2) - (down + 0.4) ** 2)
    if tinted:
        density = np.clip(uniform(0.86, 1.05) - uniform(0, 0.12) * down, 0, 0.99)
        canvas.add(canvas.inside(depth) * density, 0.6 - 0.25 * down + uniform(0, 1.2) * glint)
    else:
        canvas.add(canvas.inside(depth) * (0.05 + uniform(0, 0.3) * glint), 1)
    rim = uniform(0.012, 0.05 if tinted else 0.04)
    hinge = level - 0.5 * half_height
    bridge = np.minimum(rim - np.abs(canvas.y - hinge - 2 * x**2), 0.2 - x)
    temples = np.minimum(1.2 * rim - np.abs(canvas.y - hinge - 0.12 * (canvas.side - 1)), x - middle)
    frame = np.maximum(rim - np.abs(depth), np.minimum(np.maximum(bridge, temples), -depth))
    canvas.add(canvas.inside(frame), 0.9 + 0.2 * canvas.noise(14, 5), 1)


Colours = tuple[tuple[int, int, int], ...]
_WHITE, _BLACK = (238, 238, 236), (26, 26, 30)
_FABRIC = (_BLACK, _BLACK, _BLACK, _WHITE, (38, 48, 86), (110, 112, 118), (150, 40, 48), (70, 92, 66), (205, 160, 170))
_FRAMES = (_BLACK, _BLACK, (66, 42, 30), (60, 60, 66), (140, 120, 84))


@dataclass(frozen=True)
class Wearable:
    draw: Callable[[Canvas], None]
    surface: Surface
    first_inks: Colours
    second_inks: Colours
    shadow: float


WEARABLES = {
    "surgical": Wearable(_surgical, _JAW, ((150, 196, 226), (176, 210, 232), (150, 205, 200), _WHITE), (_WHITE,), 0.4),
    "cloth": Wearable(_cloth, _JAW, _FABRIC, _FABRIC, 0.4),
    "respirator": Wearable(_respirator, _JAW, (_WHITE, _WHITE, (222, 224, 230), (44, 44, 48)), (_WHITE,), 0.4),
    "scarf": Wearable(_scarf, _NECK, _FABRIC, _FABRIC, 0.45),
    "sunglasses": Wearable(
        functools.partial(_spectacles, tinted=True), _BROW, ((22, 22, 26), (46, 32, 24), (26, 36, 40)), _FRAMES, 0.35
    ),
    "glasses": Wearable(functools.partial(_spectacles, tinted=False), _BROW, (_WHITE,), _FRAMES, 0.4),
}


@functools.lru_cache(maxsize=512)
def texture(name: str, shape: int, columns: int) -> np.ndarray:
    wearable = WEARABLES[name]
    canvas = Canvas(wearable.surface, columns, np.random.default_rng(shape))
    wearable.draw(canvas)
    canvas.cast_shadow(wearable.shadow, 0.05)
    return (canvas.layers * 255).round().astype(np.uint8)
