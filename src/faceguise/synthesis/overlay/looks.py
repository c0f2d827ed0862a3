"""A user's choice of colour or pattern for what the overlay draws, or their own picture of it."""

from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
from PIL import ImageColor
from pydantic import AliasChoices, BeforeValidator, Field

from faceguise.core.settings import Settings
from faceguise.errors import FaceguiseError, UnusablePhoto, one_file
from faceguise.photos.originals import as_rgb, open_original
from faceguise.synthesis.overlay.canvas import BRIGHTEST, Canvas, Pattern
from faceguise.synthesis.overlay.wearables import CHOICES, WEARABLES, Wearable

_INSET = 0.98  # the sides of the head repeat a column of a picture, and its very last one is half clear
_KEPT_SIDE = 512  # of a picture. No texture holds finer detail


def _known_colour(name: object) -> str:
    if name is None:
        raise ValueError("it is empty. In YAML, a colour such as '#1b2a49' needs its quotes")
    ImageColor.getrgb(spelt := str(name).replace(" ", ""))
    return spelt


class Look(Settings):
    """What is left out varies with the seed."""

    colour: Annotated[str | None, BeforeValidator(_known_colour)] = Field(
        None, validation_alias=AliasChoices("colour", "color"), description="A CSS name, or as in '#1b2a49'"
    )
    pattern: Pattern | None = Field(None, description="Of a cloth mask, scarf or cap")
    picture: Path | None = Field(None, description="The thing from the front, on a transparent background")


class Outfit:
    """A look, made ready for one variant."""

    def __init__(self, variant: str, look: Look) -> None:
        if variant not in CHOICES:
            raise FaceguiseError(f"The overlay can't draw {variant!r}. It draws: {', '.join(sorted(CHOICES))}.")
        self.choices = CHOICES[variant]
        self.colour = ImageColor.getrgb(look.colour)[:3] if look.colour else None
        self.pattern: Pattern | None = look.pattern or ("plain" if look.colour else None)
        if look.pattern not in (None, "plain"):
            self.choices = [name for name in self.choices if WEARABLES[name].patterned]
        if not self.choices:
            raise FaceguiseError(f"Only cloth masks, scarves and caps have a pattern, and {variant} can't.")
        if look.picture and (look.colour or look.pattern):
            raise FaceguiseError(f"The picture of {variant} has its own colours. Give no colour or pattern with it.")
        self.picture = _read_picture(look.picture) if look.picture else None
        if look.picture and not WEARABLES[self.choices[0]].span:
            raise FaceguiseError(f"A picture can stand for a mask, scarf, cap or glasses, but not for {variant}.")
        self._textures: dict[int, np.ndarray] = {}

    def picture_texture(self, columns: int) -> np.ndarray:
        if columns not in self._textures:
            assert self.picture is not None
            self._textures[columns] = _laid_flat(self.picture, WEARABLES[self.choices[0]], columns)
        return self._textures[columns]


def _read_picture(path: Path) -> np.ndarray:
    """Its part that is not transparent, premultiplied, with values up to 1."""
    try:
        with one_file(), open_original(path) as original:
            pixels, white = original.pixels, original.white
    except UnusablePhoto as error:
        raise FaceguiseError(f"{path}: {error}.") from None
    if pixels.shape[2] != 4:
        raise FaceguiseError(f"{path} has no transparent background. Cut the thing out, and save it as a PNG file.")
    alpha = cv2.convertScaleAbs(pixels[..., 3], alpha=255 / np.iinfo(pixels.dtype).max)
    left, top, width, height = cv2.boundingRect((alpha > 127).astype(np.uint8))
    if not width:
        raise FaceguiseError(f"{path} is transparent all over.")
    layers = np.dstack([as_rgb(pixels, white), alpha])[top : top + height, left : left + width]
    premultiplied = cv2.cvtColor(layers, cv2.COLOR_RGBA2mRGBA)
    return cv2.resize(premultiplied, (_KEPT_SIDE,) * 2, interpolation=cv2.INTER_AREA).astype(np.float32) / 255


def _laid_flat(picture: np.ndarray, wearable: Wearable, columns: int) -> np.ndarray:
    """Layers like a drawing's, with red, green and blue as the inks. From the front they give the picture back."""
    assert wearable.span
    canvas, (top, bottom) = Canvas(wearable.surface, columns, np.random.default_rng(0)), wearable.span
    side = min(round(2 / canvas.pixel), _KEPT_SIDE)
    small = cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA)
    widths = wearable.surface.section(canvas.y)[0] / max(wearable.surface.widths)
    across = (1 + _INSET * widths * np.sin(canvas.angle.clip(-np.pi / 2, np.pi / 2))) / 2
    down = (canvas.y - top) / (bottom - top)
    *inks, cover = cv2.split(cv2.remap(small, across * (side - 1), down * (side - 1), cv2.INTER_LINEAR))
    canvas.add(cover, 0)
    canvas.cast_shadow(wearable.shadow, 0.05)
    rounding = (0.8 + 0.2 * np.cos(canvas.angle)) / BRIGHTEST
    return (np.dstack([*(ink * rounding for ink in inks), canvas.layers[..., 2:]]) * 255).round().astype(np.uint8)
