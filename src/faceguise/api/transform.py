"""Variants on the fly, for anyone's `DataLoader`."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from faceguise.api.generate import load_painter
from faceguise.core.names import variant_name
from faceguise.errors import FaceguiseError
from faceguise.faces.geometry import TEMPLATE, TYPICAL_LANDMARKS
from faceguise.synthesis.painter import Painter, paint_crop, plan


class RandomVariant:
    """With chance `p`, paint one of `variants` on a face crop. It draws from PyTorch's random numbers.

    It takes and returns a PIL image, a uint8 array of shape (height, width, 3), or a tensor of shape
    (channels, height, width) that is uint8 or runs from 0 to 1. Crops are taken to be aligned to ArcFace's
    template, or with `aligned=False` to be frontal face boxes, unless a call passes five landmarks in pixels.
    """

    def __init__(
        self,
        variants: str | Sequence[str] = "mask",
        p: float = 0.5,
        model: str | Path = "overlay",
        aligned: bool = True,
    ) -> None:
        self.variants = [variant_name(name) for name in ([variants] if isinstance(variants, str) else variants)]
        self.p, self.model, self.aligned = p, model, aligned
        for variant in self.variants:
            plan(self._painters, variant)

    @cached_property
    def _painters(self) -> list[Painter]:
        return [load_painter(self.model)]

    def __getstate__(self) -> dict[str, Any]:
        """Each worker process opens the model for itself."""
        return {name: value for name, value in vars(self).items() if name != "_painters"}

    def __call__[Picture: (Image.Image, np.ndarray, torch.Tensor)](
        self, picture: Picture, landmarks: np.ndarray | None = None
    ) -> Picture:
        chance, seed = torch.rand(()).item(), int(torch.randint(2**31, ()))
        if chance >= self.p:
            return picture
        if isinstance(picture, Image.Image):
            painted = Image.fromarray(self._paint(np.asarray(picture.convert("RGB")), landmarks, seed))
            return painted.convert("L") if picture.mode == "L" else painted
        if isinstance(picture, np.ndarray):
            return self._paint(picture, landmarks, seed)
        white = 255 if picture.is_floating_point() else 1
        if white == 255 and not 0 <= picture.min() <= picture.max() <= 1:
            raise FaceguiseError("RandomVariant needs values from 0 to 1. Put it before Normalize.")
        pixels = (picture * white).round().to(torch.uint8).expand(3, -1, -1).permute(1, 2, 0).contiguous().cpu()
        result = torch.from_numpy(self._paint(pixels.numpy(), landmarks, seed)).permute(2, 0, 1)
        return (result[: len(picture)] / white).to(picture)

    def _paint(self, image: np.ndarray, landmarks: np.ndarray | None, seed: int) -> np.ndarray:
        if image.dtype != np.uint8 or image.shape[2:] != (3,):
            raise FaceguiseError(
                f"RandomVariant needs uint8 of shape (height, width, 3), not {image.dtype} {image.shape}."
            )
        assumed = TEMPLATE if self.aligned else TYPICAL_LANDMARKS
        points = assumed if landmarks is None else np.asarray(landmarks) / image.shape[1::-1]
        return paint_crop(self._painters, image, points, self.variants[seed % len(self.variants)], seed)[0]
