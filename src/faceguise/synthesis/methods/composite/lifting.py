"""Lifting one variant's cut-outs from its examples, and setting the bad ones aside."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from faceguise.errors import TrainingFailed
from faceguise.faces.geometry import cut
from faceguise.faces.heads import MOST_OF_A_VARIANT, Head
from faceguise.synthesis.method import Example
from faceguise.synthesis.methods.composite.add_ons import AddOn
from faceguise.synthesis.methods.composite.cut_outs import CutOut
from faceguise.synthesis.methods.composite.materials import MATERIALS
from faceguise.synthesis.methods.composite.segmentation import Outline, find_outlines
from faceguise.synthesis.methods.composite.shapes import hull
from faceguise.synthesis.methods.composite.views import SIDE, View
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.training_data import TrainingData

MOST_BYTES = 2**25  # of one variant's textures
SIDES = 64, 256  # of a texture
_PLAIN_FACES, _DRAWINGS, _FEWEST_KEPT = 40, 96, 8
_OUTRANKED = "others are cleaner"


@dataclass(frozen=True)
class Lifted:
    cut_outs: list[CutOut]  # the best first
    examples: list[Example]


def texture_side(cut_outs: Sequence[CutOut]) -> int:
    """One that keeps the detail of most of them."""
    wanted = np.quantile([cut_out.resolution for cut_out in cut_outs], 0.75)
    return int(np.clip(16 * round(wanted / 16), *SIDES))


def lift(data: TrainingData, variant: str, add_on: AddOn) -> Lifted:
    """From real examples, or without any from the overlay's drawings."""
    if not len(data.real(variant)):
        _, plain = data.heads(data.plain, _DRAWINGS)
        return Lifted([_drawn(plain[seed % len(plain)], variant, add_on, seed) for seed in range(_DRAWINGS)], [])
    faces, heads = data.heads(data.real(variant), MOST_OF_A_VARIANT)
    if add_on.material == "paint":  # the landmarks say where it is
        outlines = [Outline(View.of(head, add_on).bare_face) for head in heads]
    else:
        outlines = find_outlines(heads, data.heads(data.plain, _PLAIN_FACES)[1], add_on)
    found = [MATERIALS[add_on.material](head, outline, add_on) for head, outline in zip(heads, outlines, strict=True)]
    faults = [cut_out.fault() for cut_out in found]
    sound = sorted((row for row, fault in enumerate(faults) if not fault), key=lambda row: -found[row].merit())
    if not sound:
        raise TrainingFailed(
            f"No example of {variant} gives a cut-out (mostly: {max(faults, key=faults.count)}). "
            f"Add clearer ones, or set methods.composite.worn_as.{variant} to null to have it repainted."
        )
    side = texture_side(found)
    count = min(max(math.ceil(found[0].KEPT * len(sound)), _FEWEST_KEPT), MOST_BYTES // (5 * side**2))
    for row in sound[count:]:
        faults[row] = _OUTRANKED
    examples = [
        Example(variant, source, fault, _picture(cut_out))
        for source, fault, cut_out in zip(faces.table.source, faults, found, strict=True)
    ]
    return Lifted([found[row] for row in sound[:count]], examples)


def _drawn(head: Head, variant: str, add_on: AddOn, seed: int) -> CutOut:
    """The view is drawn on, since the drawing may reach past the photo's edge."""
    view = View.of(head, add_on, SIDES[1] * 3 // 4)
    image, alpha = Overlay().paint(view.image, view.landmarks, variant, seed)
    alpha = cut(alpha, np.eye(2, 3) * len(alpha), SIDE)
    material = MATERIALS[add_on.material]
    cover = hull(alpha > 100) if add_on.material == "frames" else alpha > (100 if material.SOFT else 215)
    return material(Head(image, view.landmarks), Outline(cover), add_on)


def _picture(cut_out: CutOut) -> np.ndarray:
    """The example, faded outside its outline."""
    image = cut_out.view.image
    return np.where(cut_out.outline.cover[..., None], image, image // 3 + np.array([40, 130, 40], np.uint8))
