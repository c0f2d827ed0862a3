"""Glasses and sunglasses."""

import numpy as np

from faceguise.synthesis.overlay.canvas import Canvas
from faceguise.synthesis.overlay.head import Surface

BROW = Surface((-0.6, 0.65), (1.16, 1.16), (0.85, 0.85), 0.62)


def spectacles(canvas: Canvas, tinted: bool) -> None:
    uniform = canvas.random.uniform
    x = BROW.widths[0] * np.sin(np.minimum(canvas.side, np.pi / 2))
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
