"""Classical augmentation of a whole batch, on its own device."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

Augment = Callable[[Tensor], Tensor]


def _uniform(like: Tensor, *shape: int) -> Tensor:
    """From -1 to 1, drawn anew for each image."""
    return torch.rand(len(like), *shape, device=like.device) * 2 - 1


def warp(images: Tensor, matrices: Tensor, size: int | None = None) -> Tensor:
    side = size or images.shape[-1]
    axis = (2 * torch.arange(side, device=images.device) + 1) / side - 1
    across, down, shift = matrices[:, None, None].float().unbind(-1)
    grid = across * axis[:, None] + down * axis[:, None, None] + shift
    moved = F.grid_sample(images.float(), grid, padding_mode="border", align_corners=False)
    return moved.contiguous(memory_format=torch.channels_last)


def zoomed(images: Tensor, reach: float) -> Tensor:
    """Each image's middle, out to `reach` times its side."""
    matrix = images.new_tensor([[reach, 0, 0], [0, reach, 0]])
    return warp(images, matrix.expand(images.shape[0], 2, 3))


@dataclass(frozen=True)
class Jitter:
    """The largest change of each kind. Shifts are shares of the side."""

    degrees: float = 0
    shift: float = 0
    zoom: float = 0
    shear: float = 0
    brightness: float = 0
    flip: bool = False

    def __call__(self, images: Tensor) -> Tensor:
        return self.relight(self.move(images))

    def move(self, images: Tensor) -> Tensor:
        return warp(images, self.matrices(images))

    def matrices(self, images: Tensor) -> Tensor:
        """For each image, a map from its new coordinates to its old ones. Both run from -1 to 1."""
        angle, zoom, shear, right, down, mirror = _uniform(images, 6).unbind(1)
        angle, zoom = angle * math.radians(self.degrees), 1 + zoom * self.zoom
        mirror = mirror.sign() if self.flip else torch.ones_like(mirror)
        cos, sin = angle.cos() * zoom, angle.sin() * zoom
        rows = cos * mirror, shear * self.shear - sin, 2 * self.shift * right, sin * mirror, cos, 2 * self.shift * down
        return torch.stack(rows, 1).view(-1, 2, 3)

    def relight(self, images: Tensor) -> Tensor:
        if not self.brightness:
            return images
        return ((images + 1) * (1 + self.brightness * _uniform(images, 1, 1, 1)) - 1).clamp(max=1)


LIGHT = Jitter(degrees=6, shift=0.05, zoom=0.06, brightness=0.15)
POOL_JITTER = Jitter(degrees=10, shift=0.07, zoom=0.1, shear=0.05, brightness=0.2, flip=True)
CLASSICAL = Jitter(degrees=15, shift=0.1, zoom=0.1, shear=0.1, brightness=0.25, flip=True)


def unchanged(images: Tensor) -> Tensor:
    return images


def erase(images: Tensor, chance: float = 0.5) -> Tensor:
    """Random erasing (Zhong et al., 2020): a flat rectangle over 2% to 40% of the image."""
    area, aspect, x, y, chosen, grey = _uniform(images, 6, 1, 1, 1).unbind(1)
    area, aspect = 0.21 + 0.19 * area, (1.2 * aspect).exp()
    half_width, half_height = (area * aspect).sqrt(), (area / aspect).sqrt()
    axis = torch.linspace(-1, 1, images.shape[-1], device=images.device)
    columns = (axis - x * (1 - half_width).clamp(min=0)).abs() < half_width
    rows = (axis[:, None] - y * (1 - half_height).clamp(min=0)).abs() < half_height
    return torch.where(columns & rows & (chosen < 2 * chance - 1), grey, images)


def erase_lightly_jittered(images: Tensor) -> Tensor:
    return erase(LIGHT(images))
