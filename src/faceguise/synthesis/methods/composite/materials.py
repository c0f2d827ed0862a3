"""Cut-outs that the face shows through: lenses, frames, hair and paint."""

from functools import cached_property

import cv2
import numpy as np

from faceguise.synthesis.methods.composite.add_ons import Material
from faceguise.synthesis.methods.composite.cut_outs import CutOut
from faceguise.synthesis.methods.composite.rims import along, distance_to_frames, in_pixels, line_contrast, traced
from faceguise.synthesis.methods.composite.shapes import blurred, depth_inside, mean_over, overlap, spread
from faceguise.synthesis.methods.composite.views import LUMA, View, logarithm

SEEN_THROUGH = 1.25  # a clear cut-out keeps its colour where what is behind has 1 / this of the skin's brightness
_BARE_LIPS, _BARE_LIDS = np.array([0.85, 0.68, 0.72]), np.array([0.72, 0.68, 0.68])  # as shares of the skin's colour


def _ramp(values: np.ndarray, start: float, end: float | np.ndarray) -> np.ndarray:
    return np.clip((values - start) / (end - start), 0, 1)


def _away_from(features: np.ndarray, view: View, distance: float) -> np.ndarray:
    """0 on the features, and 1 from this many face units away."""
    return _ramp(depth_inside(~features) / view.unit, 0, distance)


class SeeThrough(CutOut):
    def skin_share(self) -> float:
        """Its colour may rightly be like the skin's."""
        return 0


class Lenses(SeeThrough):
    def clarity(self) -> float:
        return float(_ramp(np.median(self.view.brightness[self.outline.cover]), 0.17, 0.5))


class Frames(SeeThrough):
    """The example's own pixels where they show a line along its rims, over a drawing that closes the gaps."""

    KEPT, SOFT = 0.25, True

    @cached_property
    def _traced(self) -> tuple[np.ndarray, float]:
        return traced(self.view)

    def cleanness(self) -> float:
        return self._traced[1]

    def layers(self, view: View, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points, contrast = in_pixels(self._traced[0], view), line_contrast(view)
        on_the_rims = along(contrast, points).ravel()
        plainest = np.argsort(on_the_rims)[-len(on_the_rims) * 2 // 5 :]
        width = float(np.interp(on_the_rims[plainest].mean(), [0.2, 0.9], [0.03, 0.07]))
        # Darkened, since the photo's blur has mixed it with the skin's.
        colour = 0.5 * np.median(along(view.image, points).reshape(-1, 3)[plainest], 0)

        beside = distance_to_frames(points, view) - width / 2
        off_the_face = _away_from(view.eyes() | view.bare_face, view, 0.03)
        real = _ramp(np.abs(contrast), 0.06, 0.26) * _ramp(beside, 0.05, 0.025) * off_the_face
        drawn = 0.65 * _ramp(beside * view.unit, 0.5, -0.5) * (1 - real) * ~view.bare_face
        opacity = real + drawn
        mixed = (real[..., None] * view.image + drawn[..., None] * colour) / opacity[..., None].clip(1e-6)
        return spread(mixed, opacity > 0.05), opacity


class Whiskers(SeeThrough):
    """As dense as the donor's are darker or greyer than the skin, and in their colour.

    The relief is random, since the real one shows the creases of the donor's face, by which an embedder knows them.
    """

    KEPT, SOFT = 0.4, True

    def cleanness(self) -> float:
        return mean_over(self._density(self.view), self.outline.cover)

    def layers(self, view: View, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        thinning = _ramp(depth, -0.06, 0.1) * _away_from(view.bare_face | view.lips(0.17), view, 0.05)
        opacity = self._density(view) * thinning
        tufts = np.random.default_rng(round(opacity.sum())).standard_normal((24, 48), np.float32)
        relief = 1 + 0.1 * cv2.resize(tufts, opacity.shape, interpolation=cv2.INTER_CUBIC)
        return relief[..., None] * np.average(view.image, (0, 1), opacity**3 + 1e-9), opacity

    def _density(self, view: View) -> np.ndarray:
        difference = logarithm(view.image) - logarithm(view.skin)
        darker, greyer = (-difference @ LUMA).clip(0), np.linalg.norm(np.diff(difference), axis=2)
        return blurred(_ramp(darker + 2 * greyer, 0.2, 0.7), 0.06 * view.unit)


class Hair(SeeThrough):
    """A wig. The forehead that shows through its fringe is let through."""

    KEPT, SOFT = 0.2, True

    def cleanness(self) -> float:
        """It must hide the wearer's own hair, and stand out from the donor's skin."""
        view, cover = self.view, self.outline.cover
        covering = mean_over(cover, view.scalp())
        stray = mean_over(~view.oval(0.2, 1.9, 2.45), cover) + 0.3 * (1 - overlap(cover, cover[:, ::-1]))
        paleness = mean_over(view.brightness.clip(0, 1), cover)
        return super().cleanness() + 0.8 * covering - 2 * stray - 0.5 * paleness

    def layers(self, view: View, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        on_the_face = blurred(view.oval(0.1, 1.2, 1.5), 0.12 * view.unit)
        skin = blurred(_ramp(view.brightness, 0.3, 0.6), 0.03 * view.unit) * on_the_face
        opacity = _ramp(depth, -0.03, 0.05 + 0.2 * on_the_face) * (1 - skin) * ~view.bare_face
        own = (opacity > 0.6) & (depth > 0.05)
        # One hue, since dyeing would make its reflections garish.
        shade, colour = spread(view.image, own) @ LUMA, np.average(view.image, (0, 1), own + 1e-9)
        return shade[..., None] * (colour + 1) / (colour @ LUMA + 1), opacity


class Paint(SeeThrough):
    """Make-up. Only two colours are taken from the donor: those of the lips and of the eyelids."""

    KEPT, SOFT = 0.4, True

    def cleanness(self) -> float:
        red, green, _ = np.log(self._tint(self.view.lips(), _BARE_LIPS))
        return float(red - 1.2 * green)

    def clarity(self) -> float:
        return 1

    def layers(self, view: View, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lids, lips = view.eyes(0.3, 0.12, lower=-0.1) & ~view.eyes(0.2, 0.06), view.lips(0.2)
        lipstick = self._tint(self.view.lips(), _BARE_LIPS)
        eye_shadow = self._tint(self.view.eyes(0.25, 0.06, lower=-0.13), _BARE_LIDS).clip(0.6, 0.85)
        tint = np.where(view.places[1][..., None] > self.add_on.window.middle, lipstick, eye_shadow)
        opacity = blurred(lids, 0.04 * view.unit) + blurred(lips, 0.03 * view.unit)
        return np.broadcast_to(tint * view.skin / SEEN_THROUGH, view.image.shape), opacity

    def _tint(self, region: np.ndarray, bare: np.ndarray) -> np.ndarray:
        """What the paint multiplies a bare face's colour by. The redder half of the region leaves out teeth."""
        pixels = self.view.image[region] + 1.0
        if not len(pixels):
            return np.ones(3)
        redder = pixels[np.argsort(pixels[:, 0] / pixels[:, 1])[len(pixels) // 2 :]]
        return (np.median(redder, 0) / (self.view.skin + 1) / bare).clip(0.4, 1.1)


MATERIALS: dict[Material, type[CutOut]] = {
    "cloth": CutOut,
    "lenses": Lenses,
    "frames": Frames,
    "hair": Hair,
    "whiskers": Whiskers,
    "paint": Paint,
}
