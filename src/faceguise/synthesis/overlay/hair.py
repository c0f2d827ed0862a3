"""Beards and moustaches."""

import cv2
import numpy as np

from faceguise.synthesis.overlay.canvas import Canvas
from faceguise.synthesis.overlay.head import MOUTH, Surface

# The skin of the lower face, with a little length below the chin.
CHEEKS = Surface(
    heights=(0.2, 0.6, 0.95, 1.25, 1.55, 1.8, 2.0, 2.15, 2.22),
    widths=(1.14, 1.13, 1.11, 1.05, 0.94, 0.77, 0.56, 0.3, 0.05),
    depths=(0.95, 1.05, 1.15, 1.12, 1.08, 1.02, 0.92, 0.8, 0.7),
    behind=0.9,
)
_STRAND = 0.008  # the width of a tuft, in eye distances


def moustache(canvas: Canvas) -> None:
    _grow(canvas, _over_the_lip(canvas) * canvas.random.uniform(0.85, 1), fan=1.4)


def beard(canvas: Canvas) -> None:
    uniform, across = canvas.random.uniform, _across(canvas)
    cheek_line = np.interp(across, [0, 0.45, 0.7, 0.95, 1.05], [1.3, 0.98, uniform(0.85, 1.1), 0.6, 0.3])
    lips = (np.hypot(across / 0.43, (canvas.y - MOUTH - 0.06) / 0.2) - 1) * 0.2
    bare_patches = np.exp(-(((across - 0.27) / 0.14) ** 2) - ((canvas.y - 1.46) / 0.12) ** 2)
    jaw = canvas.inside(canvas.y - cheek_line, 0.45) * canvas.inside(lips, 0.1) * (1 - 0.6 * bare_patches)
    # It thins towards the outline, which five landmarks can only guess.
    thinning = canvas.inside(1.45 - canvas.side, 0.6) * canvas.inside(2.08 - canvas.y, 0.3)
    _grow(canvas, np.maximum(jaw * thinning, _over_the_lip(canvas)) * uniform(0.75, 1.05), fan=0.25)


def _across(canvas: Canvas) -> np.ndarray:
    """The distance from the middle, as seen from the front."""
    return CHEEKS.section(canvas.y)[0] * np.sin(np.minimum(canvas.side, np.pi / 2))


def _over_the_lip(canvas: Canvas) -> np.ndarray:
    uniform, across = canvas.random.uniform, _across(canvas)
    half_width = uniform(0.44, 0.54)
    out = across / half_width
    top, bottom = uniform(0.82, 0.86) + 0.2 * out**2.5, uniform(1.03, 1.07) + uniform(0.08, 0.16) * out**2
    parting = 1 - 0.35 * np.exp(-((across / 0.04) ** 2))
    sides = canvas.inside(half_width - across, 0.14)
    return canvas.inside(canvas.y - top, 0.1) * canvas.inside(bottom - canvas.y, 0.05) * sides * parting


def _grow(canvas: Canvas, density: np.ndarray, fan: float) -> None:
    """Strands that hang down and `fan` out from the middle, over skin that their roots darken."""
    density = density.clip(0, 1)
    canvas.add(0.75 * density**1.5, 0.85)
    for shade in (0.5, 0.8, 1.1, 1.5):
        length = canvas.random.uniform(0.04, 0.08)
        lanes = canvas.angle * (1 - fan * (canvas.y - 0.9).clip(0, 0.4)) + 0.013 * canvas.noise(70, 40)
        tufts = canvas.random.standard_normal((64, 512), np.float32)
        strands = cv2.remap(tufts, lanes / _STRAND + 256, canvas.y / length, cv2.INTER_LINEAR)
        cover = (strands + 2.2 * density - 1.7).clip(0, 1) * (4 * density).clip(0, 1)
        canvas.add(0.7 * cover, shade * (0.7 + 0.3 * np.cos(canvas.angle)))
