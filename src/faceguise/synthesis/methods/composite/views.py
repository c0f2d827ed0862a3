"""The part of a head where an add-on lies, and the face's own features in it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from faceguise.faces.geometry import cut, invert, transform
from faceguise.faces.heads import Head
from faceguise.synthesis.methods.composite.add_ons import AddOn
from faceguise.synthesis.methods.composite.shapes import blurred, grown, hull

SIDE = 128  # at which outlines are found
LUMA = np.array([0.299, 0.587, 0.114])


def logarithm(colours: np.ndarray) -> np.ndarray:
    """Light multiplies, so it adds here. The offset keeps the noise in shadows small."""
    return np.log(colours + 12.0)


@dataclass(frozen=True)
class View:
    image: np.ndarray
    landmarks: np.ndarray  # in its pixels
    add_on: AddOn

    @classmethod
    def of(cls, head: Head, add_on: AddOn, side: int = SIDE) -> View:
        frame = add_on.window.frame(head.landmarks)
        return cls(cut(head.image, frame, side), transform(invert(frame), head.landmarks) * side, add_on)

    @property
    def unit(self) -> float:
        """The pixels in one face unit."""
        return len(self.image) / self.add_on.window.side

    @property
    def places(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each pixel lies in face units: a row of values across, and a column of them down."""
        axis = (np.arange(len(self.image)) + 0.5 - len(self.image) / 2) / self.unit
        return axis[None], axis[:, None] + self.add_on.window.middle

    def oval(self, middle: float, half_width: float, half_height: float) -> np.ndarray:
        """On the middle line of the face."""
        x, y = self.places
        return np.hypot(x / half_width, (y - middle) / half_height) < 1

    def around(self, point: np.ndarray, half_width: float, half_height: float, lower: float = 0) -> np.ndarray:
        across, down = (np.arange(len(self.image)) + 0.5 - point[:, None]) / self.unit
        return np.hypot(across / half_width, (down[:, None] - lower) / half_height) < 1

    def eyes(self, half_width: float = 0.27, half_height: float = 0.13, lower: float = 0) -> np.ndarray:
        left, right = (self.around(eye, half_width, half_height, lower) for eye in self.landmarks[:2])
        return left | right

    def lips(self, half_height: float = 0.14) -> np.ndarray:
        left, right = self.landmarks[3:]
        half_width = max(abs(right[0] - left[0]) / 2 / self.unit, 0.2)
        return self.around((left + right) / 2, half_width, half_height, lower=0.06)

    def nose(self) -> np.ndarray:
        return self.around(self.landmarks[2], 0.26, 0.13)

    def scalp(self) -> np.ndarray:
        """The arch over and beside the face that a head of hair fills."""
        return self.oval(-0.1, 1.5, 1.9) & ~self.oval(0.3, 1.15, 1.35) & (self.places[1] < 0.7)

    @cached_property
    def bare_face(self) -> np.ndarray:
        """What no cut-out of this add-on may cover."""
        if self.add_on.hides == "mouth":
            return self.eyes()
        if self.add_on.hides == "eyes":
            return self.lips() | self.nose()
        features = self.eyes() | self.lips() | self.nose()
        return features if self.add_on.material == "whiskers" else hull(features)

    def stray_skin(self) -> np.ndarray:
        """What an outline often takes in by mistake: the forehead in a brim's shade, and the nose between lenses."""
        if self.add_on.material == "lenses":
            return self.oval(0.1, 0.17, 0.6) & (self.skin_likeness > 0.2)
        if self.add_on.material != "hat":
            return np.zeros(self.image.shape[:2], bool)
        tint = np.diff(logarithm(blurred(self.image, 1)))
        warm = (tint[..., 0] < -0.12) & (tint[..., 1] < 0.15)  # shade deepens skin's colour past `skin_likeness`
        crown = np.median(tint[self.oval(-1.5, 0.7, 0.25)], 0)
        unlike_the_hat = np.linalg.norm(tint - crown, axis=2) > 0.25  # which may be red or brown
        return grown(warm & unlike_the_hat, 1) & self.oval(0, 1.3, 1.25)

    @cached_property
    def skin(self) -> np.ndarray:
        """Its colour, from the brighter half of the bare part, which leaves out brows and fringes."""
        (left, top, right, bottom), (x, y) = self.add_on.skin, self.places
        pixels = self.image[(left < x) & (x < right) & (top < y) & (y < bottom)]
        return np.median(pixels[np.argsort(pixels.sum(1))[len(pixels) // 2 :]], 0)

    @cached_property
    def brightness(self) -> np.ndarray:
        """Of each pixel, where the skin's is 1."""
        return self.image @ LUMA / (self.skin @ LUMA + 1)

    @cached_property
    def skin_likeness(self) -> np.ndarray:
        """From 0 to 1, by hue and saturation, which shade changes little. A grey photo gives 0."""
        skin, pixels = np.diff(logarithm(self.skin)), np.diff(logarithm(blurred(self.image, 1)))
        strength = np.linalg.norm(skin)
        if strength < 0.06:
            return np.zeros(pixels.shape[:2])
        saturation = pixels @ skin / strength**2  # the skin's is 1
        other_hue = np.linalg.norm(pixels - saturation[..., None] * skin, axis=2) / strength / saturation.clip(1)
        like_saturation = np.clip(2.5 * saturation - 1, 0, 1) * np.clip(4 - saturation, 0, 1)
        return like_saturation * np.clip(2 - 3 * other_hue, 0, 1)
