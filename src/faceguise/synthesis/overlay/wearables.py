"""Everything that the overlay can draw."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from faceguise.synthesis.overlay import clothes, eyewear, hair, masks
from faceguise.synthesis.overlay.canvas import Canvas, Pattern
from faceguise.synthesis.overlay.head import Surface

Colours = tuple[tuple[int, int, int], ...]
_WHITE, _BLACK = (238, 238, 236), (26, 26, 30)
_FABRIC = (_BLACK, _BLACK, _BLACK, _WHITE, (38, 48, 86), (110, 112, 118), (150, 40, 48), (70, 92, 66), (205, 160, 170))
_FRAMES = (_BLACK, _BLACK, (66, 42, 30), (60, 60, 66), (140, 120, 84))
_SURGICAL = (160, 196, 228), (188, 212, 236), (204, 222, 240), (180, 208, 214), _WHITE, _WHITE
_MUTED = (44, 46, 54), _WHITE, _WHITE, (44, 52, 84), (128, 130, 138), (140, 62, 68), (214, 178, 186)
_MASK_CLOTHS = _BLACK, _BLACK, *_MUTED
_THREADS = _WHITE, _WHITE, _BLACK, (190, 60, 60), (110, 150, 200), (214, 180, 120)
_RESPIRATORS = _WHITE, _WHITE, (222, 224, 230), (44, 44, 48)
_LENSES = (22, 22, 26), (46, 32, 24), (26, 36, 40)
_HAIR = ((40, 30, 25),)


@dataclass(frozen=True)
class Wearable:
    draw: Callable[[Canvas], None]
    surface: Surface
    first_inks: Colours
    second_inks: Colours
    shadow: float
    span: tuple[float, float] | None = None  # the heights that a user's picture of it fills
    dyed: int = 0  # the ink that a user's colour replaces
    patterned: bool = False
    loose: bool = False  # it sits a little askew, has soft edges, and shows less of a photo's grain than skin does
    grown: bool = False  # it follows the mouth, and takes the colour of the brows


_sunglasses, _glasses = (functools.partial(eyewear.spectacles, tinted=tinted) for tinted in (True, False))
_MASK, _EYES = (0.24, 2.08), (-0.3, 0.45)
WEARABLES = {
    "surgical": Wearable(masks.surgical, masks.JAW, _SURGICAL, (_WHITE,), 0.4, _MASK, loose=True),
    "cloth": Wearable(masks.cloth, masks.JAW, _MASK_CLOTHS, _THREADS, 0.4, _MASK, loose=True, patterned=True),
    "respirator": Wearable(masks.respirator, masks.JAW, _RESPIRATORS, (_WHITE,), 0.4, _MASK, loose=True),
    "scarf": Wearable(clothes.scarf, clothes.NECK, _FABRIC, _FABRIC, 0.45, (0.3, 2.95), patterned=True),
    "cap": Wearable(clothes.cap, clothes.CROWN, _FABRIC, _FABRIC, 0.3, (-2.1, -0.35), patterned=True),
    "sunglasses": Wearable(_sunglasses, eyewear.BROW, _LENSES, _FRAMES, 0.35, _EYES, dyed=1),
    "glasses": Wearable(_glasses, eyewear.BROW, (_WHITE,), _FRAMES, 0.4, _EYES, dyed=1),
    "beard": Wearable(hair.beard, hair.CHEEKS, _HAIR, _HAIR, 0.1, grown=True),
    "moustache": Wearable(hair.moustache, hair.CHEEKS, _HAIR, _HAIR, 0.15, grown=True),
}
# From a variant to the wearables that are drawn for it.
CHOICES = {name: [name] for name in WEARABLES} | {
    "mask": ["surgical", "cloth", "respirator"],
    "eyeglasses": ["glasses"],
    "mustache": ["moustache"],
}


@functools.lru_cache(maxsize=512)
def texture(name: str, shape: int, columns: int, pattern: Pattern | None = None) -> np.ndarray:
    wearable = WEARABLES[name]
    canvas = Canvas(wearable.surface, columns, np.random.default_rng(shape), pattern)
    wearable.draw(canvas)
    canvas.cast_shadow(wearable.shadow, 0.05)
    return (canvas.layers * 255).round().astype(np.uint8)
