"""The add-ons that can be lifted from one photo and put on another, and what sets each apart.

Lengths are in face units, and boxes are (left, top, right, bottom).
"""

from dataclasses import dataclass, replace
from typing import Literal

from faceguise.faces.geometry import Window

Box = tuple[float, float, float, float]
AddOnName = Literal["mask", "scarf", "sunglasses", "glasses", "cap", "wig", "beard", "moustache", "make-up"]
Material = Literal["cloth", "hat", "lenses", "frames", "hair", "whiskers", "paint"]

EYE_BAND: Box = (-0.9, -0.45, 0.9, 0.15)
_BETWEEN_THE_EYES: Box = (-0.35, -0.55, 0.35, 0.1)
_CHEEKS: Box = (-0.6, 0.3, 0.6, 0.65)
_LOWER_CHEEKS: Box = (-0.6, 0.55, 0.6, 0.85)
_BROWS: Box = (-0.75, -0.45, 0.75, -0.15)
_CROWN: Box = (-0.9, -1.7, 0.9, -1.0)


@dataclass(frozen=True)
class AddOn:
    material: Material
    window: Window
    pins: tuple[float, float, float]  # how firmly it follows the eyes, the nose and the mouth
    drawn_as: str = ""  # the overlay's variant that shows roughly where it lies
    hides: Literal["eyes", "mouth"] | None = None  # the donor's other features are cut away, whatever its outline says
    skin: Box = _CHEEKS  # bare skin beside it, which tells the light
    hair: Box | None = None  # where the wearer's own shows, whose colour it takes
    shadow: tuple[float, float] = (0, 0.05)  # its strength, and how far it falls
    growth: tuple[float, float] = (1, 1)  # across and down, so that it covers a larger head than the donor's
    straps: float = 0  # the width of those that run to the ears
    depth: float = 0  # how far behind the face its outline lies, and so how far it lags when the head turns
    smoothing: float = 0  # lumps of about this size in its outline are put down to a poor segmentation

    @property
    def reach(self) -> Window:
        """All of a face that painting it reads or changes."""
        half = 0.55 * self.window.side
        top, bottom = min(self.window.middle - half, -0.7), max(self.window.middle + half, 1)
        return Window(bottom - top, (top + bottom) / 2)


_MASK = AddOn(
    "cloth",
    Window(3.6, 1.05),
    pins=(1, 0.5, 0.5),
    drawn_as="mask",
    hides="mouth",
    skin=_BETWEEN_THE_EYES,
    shadow=(0.2, 0.05),
    growth=(1.06, 1.04),
    straps=0.04,
)
_GLASSES = AddOn(
    "frames", Window(3, 0.1), (1, 0.3, 0.3), "sunglasses", "eyes", _LOWER_CHEEKS, shadow=(0.2, 0.05), straps=0.03
)
_HEAD_PINS = 1, 0.3, 0.5
ADD_ONS: dict[str, AddOn] = {
    "mask": _MASK,
    "scarf": replace(_MASK, window=Window(4.6, 1.4), drawn_as="scarf", straps=0),
    "glasses": _GLASSES,
    "sunglasses": replace(
        _GLASSES, material="lenses", shadow=(0.3, 0.08), growth=(1.05, 1.1), straps=0.06, smoothing=0.1
    ),
    "cap": AddOn(
        "hat", Window(4.6, -0.9), _HEAD_PINS, "cap", shadow=(0.65, 0.4), growth=(1.06, 0.97), depth=0.8, smoothing=0.09
    ),
    "wig": AddOn("hair", Window(5.2, -0.1), _HEAD_PINS, hair=_CROWN, shadow=(0.25, 0.1), depth=0.9, smoothing=0.16),
    "beard": AddOn("whiskers", Window(3.2, 1.3), (0.5, 1, 2), "beard", hair=_BROWS, depth=0.7),
    "moustache": AddOn("whiskers", Window(2.4, 0.9), (0.1, 2, 2), "moustache", hair=_BROWS),
    "make-up": AddOn("paint", Window(2.4, 0.55), (1, 0.1, 1), skin=_BETWEEN_THE_EYES),
}
# From a variant to the add-on that it is.
USUAL_NAMES = (
    {name: name for name in ADD_ONS}
    | dict.fromkeys(["surgical", "cloth", "respirator"], "mask")
    | dict.fromkeys(["eyeglasses", "spectacles"], "glasses")
    | {"hat": "cap", "goatee": "beard", "mustache": "moustache", "makeup": "make-up"}
)
