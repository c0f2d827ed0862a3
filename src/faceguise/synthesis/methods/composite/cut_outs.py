"""From an example and its outline to a cut-out, which holds the add-on and nothing of the donor's face."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import cv2
import numpy as np

from faceguise.faces.geometry import cut
from faceguise.faces.heads import Head
from faceguise.synthesis.methods.composite.add_ons import AddOn
from faceguise.synthesis.methods.composite.segmentation import Outline
from faceguise.synthesis.methods.composite.shapes import (
    blurred,
    depth_inside,
    grown,
    mean_over,
    overlap,
    spread,
    tidied,
)
from faceguise.synthesis.methods.composite.straps import distance_to_straps
from faceguise.synthesis.methods.composite.views import SIDE, View

EDGE_SPAN = 0.25  # face units across a hard outline, over which its shape runs from 0 to 1
LEAST_PRESENCE, LEAST_AGREEMENT = 0.6, 0.75
MOST_SKIN = 0.12  # of a cut-out's area
MIXED_RIM = 0.03  # face units inside an outline, in which the add-on is mixed with what lies behind


@dataclass(frozen=True)
class CutOut:
    """Of cloth, or anything else that is opaque. Other materials override the parts that differ."""

    KEPT: ClassVar[float] = 0.85  # the best share of those with no fault
    SOFT: ClassVar[bool] = False  # its shape is its opacity, and not a distance from its outline

    head: Head
    outline: Outline
    add_on: AddOn

    @cached_property
    def view(self) -> View:
        return View.of(self.head, self.add_on)

    @property
    def resolution(self) -> float:
        """The photo's pixels across the view."""
        return float(np.linalg.norm(self.add_on.window.frame(self.head.landmarks)[:, 0]))

    def fault(self) -> str:
        """Why it can't be used, or nothing."""
        cover, view = self.outline.cover, self.view
        if self.outline.presence < LEAST_PRESENCE or cover.mean() < 0.01:
            return "does not clearly show it"
        if self.outline.agreement < LEAST_AGREEMENT:
            return "unclear outline"
        if self.add_on.hides == "mouth" and mean_over(cover, view.lips() | view.nose()) < 0.8:
            return "nose or mouth left bare"
        if self.add_on.hides == "eyes" and mean_over(cover, view.eyes()) < 0.8:
            return "an eye left bare"
        return "too like skin" if self.skin_share() > MOST_SKIN else ""

    def merit(self) -> float:
        """Higher for a clear, sharp and whole one."""
        sharpness = min(np.log2(self.resolution / SIDE + 1e-6), 0.5)
        return self.cleanness() + 0.2 * min(self.outline.presence, 1) + 0.03 * sharpness - 0.5 * self._cut_off()

    def cleanness(self) -> float:
        cover = self.outline.cover
        raggedness = 1 - overlap(cover, blurred(cover, 4) > 0.5)
        return self.outline.agreement - raggedness - self.skin_share()

    def skin_share(self) -> float:
        return mean_over(self.view.skin_likeness * (self.view.brightness > 0.5), self.outline.cover)

    def clarity(self) -> float:
        """How much of the wearer's face shows through it, tinted."""
        return 0

    def swing(self) -> float:
        """The sine of the donor's yaw. Taken from the outline, so that a lopsided one is put straight."""
        across = self.view.places[0][0, self.outline.cover.any(0)]
        if not (self.add_on.depth and len(across)):
            return 0
        return float(-(across.min() + across.max()) / 2 / self.add_on.depth)

    def texture(self, side: int) -> np.ndarray:
        """Five uint8 layers: the colour, the shape and the shadow."""
        view = View.of(self.head, self.add_on, side)
        colour, shape = self.layers(view, self.depth(view))
        layers = np.dstack([colour, 255 * shape, 255 * _shadow(shape > 0.5, view)])
        layers[[0, -1], :, 3:] = layers[:, [0, -1], 3:] = 0
        return layers.round().clip(0, 255).astype(np.uint8).transpose(2, 0, 1)

    def depth(self, view: View) -> np.ndarray:
        """How far inside the outline each pixel of `view` lies, in face units."""
        cover, skin = self.outline.cover, self.view.stray_skin()
        cover = tidied(cover & ~skin) if (cover & skin).any() else cover
        depth = depth_inside(cover & ~self.view.bare_face) / self.view.unit
        return blurred(cv2.resize(depth, view.image.shape[:2]), len(view.image) / 100)

    def layers(self, view: View, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Its colour and its shape. The donor's eyes are wiped out even where it covers them."""
        smooth = self.smoothed(view, depth)
        in_a_strap = self.add_on.straps / 2 - distance_to_straps(smooth > 0, view)
        colour = spread(view.image, (depth > MIXED_RIM) & ~view.eyes())
        return colour, 0.5 + np.maximum(smooth, in_a_strap) / EDGE_SPAN

    def smoothed(self, view: View, depth: np.ndarray) -> np.ndarray:
        """The depth inside an outline without lumps. Blurring shrinks a shape, so it gets its area back."""
        if not self.add_on.smoothing:
            return depth
        smooth = blurred(depth, self.add_on.smoothing * view.unit)
        return smooth - np.quantile(smooth, (depth <= 0).mean())

    def _cut_off(self) -> float:
        """The share of its outline that is only the edge of the photo or of the view."""
        whole = np.full(self.head.image.shape[:2], 255, np.uint8)
        in_photo = cut(whole, self.add_on.window.frame(self.head.landmarks), SIDE, 1, cv2.BORDER_CONSTANT) > 128
        in_photo, cover = np.pad(in_photo, 1), np.pad(self.outline.cover, 1)
        return mean_over(~grown(in_photo, -2), cover & ~grown(cover, -1))


def _shadow(cover: np.ndarray, view: View) -> np.ndarray:
    """It falls on the head and neck, and not on what is far behind them."""
    strength, fall = view.add_on.shadow
    lowered = np.pad(cover, ((round(0.7 * fall * view.unit), 0), (0, 0)))[: len(cover)]
    on_the_head = np.clip((1.25 - np.abs(view.places[0])) / 0.3, 0, 1)
    return strength * blurred(lowered, max(0.6 * fall, 0.04) * view.unit) * on_the_head
