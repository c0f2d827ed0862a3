"""Surgical masks, cloth ones and respirators. Each is a relief of folds, lit from above."""

from typing import NamedTuple

import cv2
import numpy as np

from faceguise.synthesis.overlay.canvas import Canvas
from faceguise.synthesis.overlay.head import CHIN, WRAP, Surface

JAW = Surface(
    heights=(-0.1, 0.2, 0.6, 0.95, 1.25, 1.55, 1.78, 1.93, 2.05, 2.12),
    widths=(1.18, 1.18, 1.17, 1.13, 1.06, 0.92, 0.73, 0.53, 0.3, 0.05),
    depths=(1.05, 1.15, 1.45, 1.42, 1.35, 1.25, 1.12, 0.98, 0.8, 0.65),
    behind=0.9,
)
_LOOP = 0.027  # half of its width


class _Cut(NamedTuple):
    depth: np.ndarray  # how far inside the mask each point lies
    place: np.ndarray  # from the top edge (0) to the chin (1), along lines that the ear loops draw together


def _cut(canvas: Canvas, peak: float) -> _Cut:
    """The ear loops are drawn here, since they start at its corners."""
    uniform, side = canvas.random.uniform, canvas.side
    reach, over_nose, lift = uniform(0.9, 1.3), uniform(0.15, 0.42), uniform(-0.05, 0.14)
    askew = uniform(-0.07, 0.07) * canvas.angle + 0.025 * canvas.noise(13, 1)
    top = over_nose + peak * (1 - np.exp(-((side / uniform(0.28, 0.55)) ** 2))) - lift * side**2 + askew
    waist = uniform(0.02, 0.12) * np.exp(-(((canvas.y - 0.9) / 0.3) ** 2))
    edge = reach + 0.35 * (canvas.y - 1.2).clip(0) - waist + 0.045 * canvas.noise(4, 11)

    corner = over_nose + peak - lift * reach**2 + 0.03
    upper, lower = (np.interp(side, [reach, WRAP], heights) for heights in ((corner, -0.12), (1.3, 0.75)))
    to_loop = np.minimum(np.abs(canvas.y - upper), np.abs(canvas.y - lower))
    canvas.add(canvas.inside(_LOOP - to_loop, 0.02) * (side > reach - 0.1), 0.75 + 0.1 * canvas.noise(9, 3), 1)

    place = (canvas.y - top) / (CHIN + 0.1 - top)
    gathered = place + uniform(0.25, 0.6) * (place - 0.4) * side**2 + 0.025 * canvas.noise(10, 6)
    return _Cut(np.minimum(canvas.y - top, edge - side), gathered)


def _creases(canvas: Canvas, place: np.ndarray, across: int, down: int) -> np.ndarray:
    """Sharp ridges that run towards the ears."""
    grain = cv2.resize(canvas.random.standard_normal((down, across), np.float32), (96, 96), None, 0, 0, cv2.INTER_CUBIC)
    along = (48 + 25 * canvas.angle).astype(np.float32), (16 + 60 * place).astype(np.float32)
    return -np.hypot(cv2.remap(grain, *along, cv2.INTER_CUBIC, None, cv2.BORDER_REFLECT), 0.15)


def _lit(canvas: Canvas, cut: _Cut, relief: np.ndarray, slack: float) -> np.ndarray:
    """The shading of this relief over the nose and chin, with creases as deep as the cloth is `slack`."""
    uniform = canvas.random.uniform
    tent = np.exp(-((canvas.angle / (0.16 + 0.55 * cut.place.clip(0))) ** 2) - ((cut.place - 0.22) / 0.33) ** 2)
    creases = 0.07 * _creases(canvas, cut.place, 9, 6) + 0.01 * _creases(canvas, cut.place, 14, 14)
    relief = relief + uniform(0.15, 0.35) * tent + slack * creases * (1.1 - tent) + slack * 0.016 * canvas.noise(14, 7)
    down, across = np.gradient(relief + 0.04 * np.tanh(cut.depth.clip(0) / 0.1), canvas.pixel)
    facing = np.tanh(uniform(0.5, 1) * down + uniform(-0.8, 0.8) * across)
    under_chin = uniform(0.2, 0.45) * np.clip(cut.place - 0.4, 0, 0.8) ** 1.3
    rounding = (0.8 + 0.2 * np.cos(canvas.angle - uniform(-0.6, 0.6))) * (1.02 - under_chin)
    at_the_rim = 1 - uniform(0, 0.2) * np.exp(-cut.depth.clip(0) / 0.12)
    return rounding * at_the_rim * (1 + uniform(0.4, 0.7) * facing + 0.04 * canvas.noise(7, 5))


def _seam(canvas: Canvas, distance: np.ndarray, width: float = 0.014) -> np.ndarray:
    """Faint where the texture is too coarse to hold it."""
    return np.exp(-((distance / max(width, canvas.pixel)) ** 2)) * min(1, width / canvas.pixel)


def surgical(canvas: Canvas) -> None:
    uniform = canvas.random.uniform
    cut = _cut(canvas, uniform(0.08, 0.2))
    phase = (cut.place * uniform(3.6, 5) + uniform()) % 1
    pleats = (
        phase * canvas.inside(0.9 - phase, 0.2) * canvas.inside(cut.place - 0.2, 0.15) * (1 + 0.4 * canvas.noise(6, 5))
    )
    welds = _seam(canvas, cut.depth - 0.05) + _seam(canvas, cut.depth - 0.12)
    shade = _lit(canvas, cut, uniform(0.015, 0.04) * pleats, uniform(0.5, 1.2)) * (1 - 0.12 * welds)
    canvas.add(canvas.inside(cut.depth, 0.025), shade, uniform(0.1, 0.7) * canvas.inside(0.08 - cut.depth, 0.05))


def cloth(canvas: Canvas) -> None:
    uniform = canvas.random.uniform
    cut = _cut(canvas, uniform(0.12, 0.3))
    ridge = uniform(0, 0.2) * -np.hypot(canvas.angle, 0.03).clip(max=0.6)
    shade = _lit(canvas, cut, ridge, uniform(0.4, 1.5)) * (1 - 0.2 * _seam(canvas, cut.depth - 0.05))
    printed = not canvas.asked_for and uniform() < 0.2
    print_ = _print(canvas) if printed else canvas.pattern()
    canvas.add(canvas.inside(cut.depth, 0.025), shade, print_)


def _print(canvas: Canvas) -> np.ndarray:
    """Irregular blots, like flowers or leaves from a few steps away."""
    uniform, blots = canvas.random.uniform, int(canvas.random.integers(18, 60))
    pattern = canvas.noise(blots, blots * 2 // 3) + 0.4 * canvas.noise(2 * blots, blots)
    return uniform(0.5, 1) * np.clip(2 * (pattern - uniform(0.2, 1)), 0, 1)


def respirator(canvas: Canvas) -> None:
    uniform = canvas.random.uniform
    cut = _cut(canvas, uniform(0.2, 0.34))
    beak = -uniform(0.1, 0.4) * np.hypot(canvas.angle, 0.03).clip(max=0.8)
    welds = sum(_seam(canvas, cut.place - at + 0.15 * canvas.side) for at in (0.35, 0.7)) + _seam(
        canvas, cut.depth - 0.07
    )
    shade = _lit(canvas, cut, beak, uniform(0.2, 0.6)) * (1 - uniform(0.05, 0.2) * welds)
    canvas.add(canvas.inside(cut.depth, 0.025), shade)
    stamp = np.maximum(np.abs(canvas.angle - uniform(-0.7, 0.7)) / 0.17, np.abs(canvas.y - uniform(1, 1.5)) / 0.1) < 1
    canvas.shade(uniform(0, 0.5) * stamp * (canvas.noise(110, 50) > 0.2))  # lettering
    clip = np.minimum(0.025 - np.abs(cut.depth - 0.13), np.minimum(0.3 - canvas.side, 0.3 - cut.place))
    canvas.add(canvas.inside(clip, 0.02) * (uniform() < 0.3), 0.6 * shade, 1)
