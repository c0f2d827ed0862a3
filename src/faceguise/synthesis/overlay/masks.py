"""Surgical masks, cloth ones and respirators."""

import numpy as np

from faceguise.synthesis.overlay.canvas import Canvas
from faceguise.synthesis.overlay.head import CHIN, WRAP, Surface

JAW = Surface(
    heights=(-0.1, 0.2, 0.6, 0.95, 1.25, 1.55, 1.78, 1.93, 2.05, 2.1),
    widths=(1.16, 1.16, 1.14, 1.09, 1.0, 0.84, 0.64, 0.44, 0.22, 0.05),
    depths=(1.05, 1.15, 1.45, 1.42, 1.32, 1.2, 1.08, 0.92, 0.72, 0.6),
    behind=0.9,
)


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


def surgical(canvas: Canvas) -> None:
    uniform = canvas.random.uniform
    depth, place = _mask_outline(canvas, uniform(0.1, 0.2))
    bowed = place + 0.25 * (place - 0.45) * canvas.side**2 + 0.015 * canvas.noise(6, 4)
    phase = bowed * uniform(3.6, 5) + uniform()
    pleats = (phase % 1) ** 2 * canvas.inside(0.93 - phase % 1, 0.14) * canvas.inside(place - 0.16, 0.1)
    shade = _rounding(canvas, place) * (1.05 - uniform(0.15, 0.32) * pleats + 0.025 * canvas.noise(9, 12))
    canvas.add(canvas.inside(depth), shade, uniform(0.3, 0.9) * canvas.inside(0.06 - depth, 0.02))


def cloth(canvas: Canvas) -> None:
    uniform = canvas.random.uniform
    depth, place = _mask_outline(canvas, uniform(0.14, 0.3))
    seam = uniform(0, 0.18) * np.exp(-((canvas.angle / 0.025) ** 2))
    creases = 0.05 * canvas.noise(5, 11) + 0.015 * canvas.noise(60, 40)
    hem = 0.12 * np.exp(-(((depth - 0.05) / 0.015) ** 2))
    canvas.add(canvas.inside(depth), _rounding(canvas, place) * (1 + creases - seam - hem), canvas.pattern())


def respirator(canvas: Canvas) -> None:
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
