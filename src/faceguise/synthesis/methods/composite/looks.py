"""What is read from a face in order to match a cut-out to it. Donors and wearers are read alike."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from faceguise.faces.geometry import MIRRORED_POINTS
from faceguise.synthesis.methods.composite.add_ons import EYE_BAND
from faceguise.synthesis.methods.composite.placing import moved, patch_of, similarities
from faceguise.synthesis.overlay.head import NOSE_BASE, NOSE_DEPTH

BLACK_LEVEL = 0.05  # added to colours before their logarithm is taken
LOOKS_SIZES = [10, 1, 1, 3, 1, 1, 3]
_NOSE_OFF_CENTRE = [(NOSE_BASE - 1) / 2] * 2 + [1] + [-NOSE_BASE / 2] * 2  # a weight for each landmark


class Looks(NamedTuple):
    pose: Tensor  # the landmarks in face units, flattened
    swing: Tensor  # the sine of the yaw
    pixel: Tensor  # the side of one, in face units
    skin: Tensor  # the logarithm of its colour
    slope: Tensor  # of the light, from left to right
    sharpness: Tensor
    hair: Tensor

    @classmethod
    def of(cls, image: Tensor, landmarks: Tensor, face: Tensor, skin_box: Tensor, hair_box: Tensor) -> Looks:
        """The image runs from 0 to 1."""
        to_face, to_image = similarities(landmarks, face)
        skin = patch_of(image, to_image, skin_box, 8, 8)
        left, right = (half.mean((1, 2, 3))[:, None] + BLACK_LEVEL for half in skin.chunk(2, 3))
        eyes = patch_of(image, to_image, image.new_tensor([EYE_BAND]), 16, 48).mean(1, keepdim=True)
        pose = moved(to_face, landmarks)
        return cls(
            pose=pose.flatten(1),
            swing=(pose[..., 0] * pose.new_tensor(_NOSE_OFF_CENTRE)).sum(1, keepdim=True) / NOSE_DEPTH,
            pixel=to_face[:, :, 0].norm(dim=1, keepdim=True),
            skin=_tone(skin, liking=12),
            slope=(right / left).log(),
            sharpness=_detail(eyes, 3) / _detail(eyes, 7),
            hair=_tone(patch_of(image, to_image, hair_box, 6, 16), liking=-12),
        )

    @classmethod
    def unpacked(cls, rows: Tensor) -> Looks:
        return cls(*rows.split(LOOKS_SIZES, 1))

    def packed(self) -> Tensor:
        return torch.cat(list(self), 1)

    def mirrored(self) -> Looks:
        pose = self.pose.view(-1, 5, 2)[:, MIRRORED_POINTS] * self.pose.new_tensor([-1, 1])
        return self._replace(pose=pose.flatten(1), swing=-self.swing, slope=-self.slope)


def _tone(patch: Tensor, liking: float) -> Tensor:
    """The logarithm of its colour, from its bright pixels or, with a negative `liking`, its dark ones."""
    pixels = patch.flatten(2)
    weights = (liking * pixels.mean(1, keepdim=True)).softmax(2)
    return ((pixels * weights).sum(2) + BLACK_LEVEL).log()


def _detail(patch: Tensor, side: int) -> Tensor:
    """How much of it a blur this wide takes away."""
    smooth = F.avg_pool2d(patch, side, 1, side // 2, count_include_pad=False)
    return (patch - smooth).abs().mean((2, 3)) + 1e-4
