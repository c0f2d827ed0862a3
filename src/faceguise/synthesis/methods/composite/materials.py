"""What sets hats, lenses, frames, hair and paint apart from plain cloth."""

import math
from functools import cached_property

import cv2
import numpy as np

from faceguise.synthesis.methods.composite import rims
from faceguise.synthesis.methods.composite.add_ons import Material
from faceguise.synthesis.methods.composite.cut_outs import EDGE_SPAN, CutOut
from faceguise.synthesis.methods.composite.shapes import blurred, depth_inside, hull, mean_over, overlap, spread
from faceguise.synthesis.methods.composite.views import LUMA, View, logarithm
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.overlay.head import Pose

SEEN_THROUGH = 1.25  # a clear cut-out keeps its colour where what is behind has 1 / this of the skin's brightness
_BARE_LIPS, _BARE_LIDS = np.array([0.85, 0.68, 0.72]), np.array([0.72, 0.68, 0.68])  # as shares of the skin's colour


def _ramp(values: np.ndarray, start: float, end: float | np.ndarray) -> np.ndarray:
    return np.clip((values - start) / (end - start), 0, 1)


def _tufts(side: int, seed: int) -> np.ndarray:
    """Random light and shade, both coarse and fine."""
    random = np.random.default_rng(seed)
    coarse, fine = random.normal(0, 0.06, (16, 32)), random.normal(0, 0.16, (56, 112))
    coarse, fine = (cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC) for noise in (coarse, fine))
    return 0.8 * np.exp(coarse + fine)


class Hat(CutOut):
    KEPT = 0.7

    def cleanness(self) -> float:
        """A visor would leave the wearer's hair standing above it, and a helmet would perch on it."""
        crown = self.view.oval(-0.8, 1.35, 1.25) & (self.view.places[1] < -0.6)
        return super().cleanness() + overlap(self.outline.cover, crown)

    def smoothed(self, view: View, depth: np.ndarray) -> np.ndarray:
        """Its crown is made whole, since a photo's edge or a logo often cuts into it."""
        cover, (x, y) = depth > 0, view.places
        dome = np.hypot((x + self.swing() * self.add_on.depth) / 1.1, (y + 0.9) / 1.15) < 1
        above_the_brim = np.maximum.accumulate(cover[::-1])[::-1]
        whole = hull(cover | dome) & above_the_brim & (cover | ~view.bare_face)
        return super().smoothed(view, depth_inside(whole) / view.unit)


class SeeThrough(CutOut):
    def skin_share(self) -> float:
        """Its colour may rightly be like the skin's."""
        return 0


class Lenses(SeeThrough):
    """The example's own tint and reflections, in the pair of rims that is nearest to its outline."""

    @cached_property
    def _traced(self) -> tuple[np.ndarray, float]:
        return rims.traced(np.exp(-((self.depth(self.view) / 0.08) ** 2)), self.view)

    def cleanness(self) -> float:
        return self._traced[1]

    def clarity(self) -> float:
        return float(_ramp(np.median(self.view.brightness[self.outline.cover]), 0.17, 0.5))

    def smoothed(self, view: View, depth: np.ndarray) -> np.ndarray:
        """Its own outline counts too, since wrap-around ones reach past any pair of rims."""
        return 0.7 * rims.depth_in_lenses(self._traced[0], view) + 0.3 * super().smoothed(view, depth)

    def layers(self, view: View, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tint, shape = super().layers(view, depth)
        darker_rim = 0.7 + 0.3 * _ramp((shape - 0.5) * EDGE_SPAN, 0.02, 0.05)
        return tint * darker_rim[..., None], shape


class Frames(SeeThrough):
    """Drawn along the example's rims, in their width and colour, and with some of their light and shade."""

    KEPT, SOFT = 0.25, True

    @cached_property
    def _traced(self) -> tuple[np.ndarray, float]:
        return rims.traced(rims.dark_lines(self.view), self.view)

    def cleanness(self) -> float:
        return self._traced[1]

    def layers(self, view: View, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points, contrast = rims.in_pixels(self._traced[0], view), rims.line_contrast(view)
        on_the_rims = rims.along(contrast, points).ravel()
        plainest = np.argsort(on_the_rims)[-len(on_the_rims) * 2 // 5 :]
        width = float(np.interp(on_the_rims[plainest].mean(), [0.2, 0.9], [0.03, 0.07]))
        # Darkened and dulled, since the photo's blur has mixed it with the skin's.
        colour = np.median(rims.along(view.image, points).reshape(-1, 3)[plainest], 0)
        colour = 0.45 * colour + 0.15 * colour @ LUMA

        beside = rims.distance_to_frames(rims.depth_in_lenses(self._traced[0], view), view) - width / 2
        showing = blurred(_ramp(contrast, 0.04, 0.3) * ~view.eyes(), 0.06 * view.unit)
        opacity = (0.4 + showing).clip(max=1) * _ramp(beside * view.unit, 0.7, -0.7) * ~view.bare_face
        glint = _ramp(-contrast, 0.05, 0.25) * ~view.eyes()
        return colour + glint[..., None] * (view.image - colour), opacity


class Whiskers(SeeThrough):
    """Where the overlay's would grow, as dense as the donor's are darker or greyer than the skin, and in their colour.

    None of the real relief is kept, since it shows the creases by which an embedder knows the donor's face.
    """

    KEPT, SOFT = 0.4, True

    def cleanness(self) -> float:
        return mean_over(self._density(self.view), self.outline.cover)

    def clarity(self) -> float:
        """So that the wearer's own shading rounds it."""
        return 0.6

    def swing(self) -> float:
        return math.sin(Pose.of(self.view.landmarks).yaw)

    def layers(self, view: View, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        seed = int(self.outline.cover.sum())
        _, drawn = Overlay().paint(view.image, view.landmarks, self.add_on.drawn_as, seed)
        growing = _ramp(blurred(drawn, 0.02 * view.unit), 0, 215) * ~(view.bare_face & ~view.lips()) * ~view.lips(0.1)
        own = self._density(view) * _ramp(depth, -0.06, 0.1) * ~view.bare_face
        fullness = _ramp(blurred(own, 0.2 * view.unit) / blurred(growing, 0.2 * view.unit).clip(0.05), -0.15, 0.7)
        colour = np.average(view.image, (0, 1), own**3 + 1e-9)
        return _tufts(len(view.image), seed)[..., None] * colour, growing * fullness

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
        stray = mean_over(~view.oval(0.2, 1.7, 2.35), cover) + 0.3 * (1 - overlap(cover, cover[:, ::-1]))
        paleness = mean_over(view.brightness.clip(0, 1), cover)
        return super().cleanness() + 0.8 * covering - 3 * stray - 0.5 * paleness

    def layers(self, view: View, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        on_the_face = blurred(view.oval(0.1, 1.2, 1.5), 0.12 * view.unit)
        skin = blurred(_ramp(view.brightness, 0.3, 0.6), 0.03 * view.unit) * on_the_face
        smooth = self.smoothed(view, np.minimum(depth, depth_inside(view.oval(0, 1.6, 2.15)) / view.unit))
        opacity = _ramp(smooth, -0.06, 0.08 + 0.2 * on_the_face) * (1 - skin) * ~view.bare_face
        own = (opacity > 0.6) & (depth > 0.05)
        # One hue, since dyeing would make its reflections garish.
        shade, colour = spread(view.image, own) @ LUMA, np.average(view.image, (0, 1), own + 1e-9)
        return shade[..., None] * (colour + 1) / (colour @ LUMA + 1), opacity


class Paint(SeeThrough):
    """Make-up. Only two colours are taken from the donor: those of the lips and of the eyelids."""

    KEPT, SOFT = 0.2, True

    def cleanness(self) -> float:
        red, green, _ = np.log(self._tint(self.view.lips(), _BARE_LIPS))
        return float(red - 1.2 * green)

    def clarity(self) -> float:
        return 1

    def layers(self, view: View, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lids, lips = view.eyes(0.3, 0.12, lower=-0.1) & ~view.eyes(0.2, 0.06), view.lips(0.2)
        lipstick = self._tint(self.view.lips(), _BARE_LIPS)
        eye_shadow = self._tint(self.view.eyes(0.25, 0.06, lower=-0.13), _BARE_LIDS).clip(0.5, 0.7)
        eye_shadow = (eye_shadow + eye_shadow.mean()) / 2  # a few blurred pixels give a doubtful hue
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
    "hat": Hat,
    "lenses": Lenses,
    "frames": Frames,
    "hair": Hair,
    "whiskers": Whiskers,
    "paint": Paint,
}
