"""Scarves and caps."""

import numpy as np

from faceguise.synthesis.overlay.canvas import Canvas
from faceguise.synthesis.overlay.head import Surface

# Close over the cheeks, then bulging in two rolls round the neck.
NECK = Surface(
    heights=(0.15, 0.55, 0.95, 1.3, 1.55, 1.8, 2.1, 2.35, 2.6, 2.8, 2.95, 3.0),
    widths=(1.12, 1.17, 1.2, 1.19, 1.14, 1.27, 1.36, 1.33, 1.2, 0.95, 0.55, 0.1),
    depths=(1.1, 1.45, 1.45, 1.4, 1.3, 1.38, 1.4, 1.35, 1.25, 1.1, 0.9, 0.7),
    behind=0.9,
    closed=True,
)
# A dome, which reaches far forward at the height of the peak.
CROWN = Surface(
    heights=(-2.12, -2.07, -1.95, -1.75, -1.5, -1.2, -1.0, -0.8, -0.6, -0.3, 0.35),
    widths=(0.05, 0.45, 0.8, 1.08, 1.27, 1.37, 1.4, 1.4, 1.38, 1.33, 1.15),
    depths=(0.1, 0.55, 0.95, 1.28, 1.5, 1.62, 1.7, 2.0, 2.1, 1.8, 1.3),
    behind=1.25,
    closed=True,
)


def scarf(canvas: Canvas) -> None:
    """Turns of cloth, each of which sags in front and shades the one below."""
    uniform, print_ = canvas.random.uniform, canvas.pattern()
    rib = np.sin(canvas.angle * uniform(50, 90) + 2 * canvas.noise(4, 9)) * uniform(0, 0.06)
    weave = 1 + rib * (canvas.pixel < 0.03) + 0.04 * canvas.noise(110, 90)
    over_nose = uniform(0.3, 0.42) + uniform(0.1, 0.2) * np.sin(canvas.side * 2) ** 2 + 0.015 * canvas.noise(7, 1)
    hems = [3.0, uniform(2.3, 2.5), uniform(1.75, 1.95)]
    for hem in hems:
        slant = uniform(-0.22, 0.22) * np.sin(canvas.angle)
        drape = canvas.y + uniform(0.25, 0.4) * np.sin(canvas.angle) ** 2 * (hem < 3) + slant * (hem < 3)
        depth = hem - drape + 0.025 * canvas.noise(8, 3)
        folds = np.abs(np.sin(depth * uniform(5, 9) + 0.8 * canvas.noise(5, 5))) ** 0.7
        taut = np.exp(-((canvas.angle / 0.5) ** 2) - ((canvas.y - 0.65) / 0.4) ** 2)  # over the nose
        rounding = (0.62 + 0.36 * np.cos(canvas.angle)) * (0.6 + 0.4 * np.tanh(depth.clip(0) / 0.15))
        canvas.shade(0.55 * canvas.inside(depth + 0.06, 0.2))
        shade = rounding * weave * (1.08 - 0.4 * (1 - folds) * (1 - taut) + 0.05 * canvas.noise(8, 10))
        canvas.add(canvas.inside(np.minimum(canvas.y - over_nose, depth), 0.02), shade, print_)


def cap(canvas: Canvas) -> None:
    """Six panels, and a curved peak that shades the eyes."""
    uniform, print_ = canvas.random.uniform, canvas.pattern()
    across = np.sin(np.minimum(canvas.side, np.pi / 2))
    edge = uniform(-0.68, -0.5) + uniform(0.3, 0.4) * across**3.5  # the front of the peak
    root = edge - uniform(0.25, 0.4) * (1 - (across / 0.95) ** 4).clip(0) ** 0.7  # where it joins the crown
    twill = 1 + 0.035 * canvas.noise(140, 80) + 0.03 * canvas.noise(9, 5)

    shadow = canvas.inside(edge + uniform(0.3, 0.7) - canvas.y, 0.5) * canvas.inside(1.05 - canvas.side, 0.4)
    canvas.darken(uniform(0.35, 0.55) * shadow * (canvas.y > root))
    seams = np.exp(-((((canvas.angle + 0.52) % 1.04 - 0.52) / 0.018) ** 2))
    dome = (0.62 + 0.36 * np.cos(canvas.angle)) * (0.55 - 0.33 * canvas.y.clip(-1.8))
    canvas.add(canvas.inside(edge - canvas.y), dome * twill * (1 - 0.3 * seams), print_)
    canvas.shade(0.4 * np.exp(-(((canvas.y - root) / 0.05) ** 2)))
    if uniform() < 0.5 and not canvas.asked_for:
        badge = np.hypot(canvas.angle / 1.2, canvas.y + 1.42) + 0.03 * canvas.noise(40, 30)
        canvas.add(canvas.inside(0.03 - np.abs(badge - uniform(0.08, 0.17))), 0.85 * twill, 1)

    stitches = np.cos((edge - canvas.y) * 110) * (canvas.pixel < 0.02)
    sheen = (0.6 + 0.6 * np.cos(canvas.angle) ** 2) * (1 + 0.04 * stitches)
    rim = 1 - 0.5 * canvas.inside(canvas.y - edge + 0.045, 0.02)
    canvas.add(canvas.inside(np.minimum(canvas.y - root, edge - canvas.y)), sheen * rim * twill, print_)
