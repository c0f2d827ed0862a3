"""What every way of making a variant looks like from outside, once it is ready to use."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from faceguise.errors import FaceguiseError
from faceguise.faces.geometry import Crop
from faceguise.files import seed_from

# Worn things go on last, over whatever else changed.
_LAYERS = {"scarf": 1, "mask": 2, "glasses": 3, "sunglasses": 3, "cap": 4, "hat": 4}


class Painter(Protocol):
    @property
    def variants(self) -> Sequence[str]: ...

    def crop_for(self, variant: str) -> Crop | None:
        """The face crop that it expects. None means any image, since it works from landmarks."""

    def paint(
        self, image: np.ndarray, landmarks: np.ndarray, variant: str, seed: int, person: str = ""
    ) -> tuple[np.ndarray, np.ndarray]:
        """A new image, and its uint8 alpha. Landmarks are in pixels."""


def parts_of(variant: str) -> list[str]:
    return sorted(variant.split("+"), key=lambda part: _LAYERS.get(part, 0))


def plan(painters: Sequence[Painter], variant: str) -> list[tuple[Painter, str]]:
    """Who paints what, in order. A combination that nobody learned whole is painted part by part."""
    known = {name: painter for painter in reversed(painters) for name in painter.variants}
    parts = [variant] if variant in known else parts_of(variant)
    if missing := [part for part in parts if part not in known]:
        raise FaceguiseError(f"This model can't make {missing[0]!r}. It makes: {', '.join(sorted(known))}.")
    return [(known[part], part) for part in parts]


def can_paint(painters: Sequence[Painter], variant: str) -> bool:
    known = {name for painter in painters for name in painter.variants}
    return variant in known or known.issuperset(parts_of(variant))


def paint_crop(
    painters: Sequence[Painter], image: np.ndarray, landmarks: np.ndarray, variant: str, seed: int, person: str = ""
) -> tuple[np.ndarray, np.ndarray]:
    """Paint a face crop, whose landmarks are fractions of it."""
    alpha = np.zeros(image.shape[:2], np.uint8)
    for painter, part in plan(painters, variant):
        image, cover = painter.paint(image, landmarks * image.shape[1::-1], part, seed_from(seed, part), person)
        alpha = np.maximum(alpha, cover)
    return image, alpha
