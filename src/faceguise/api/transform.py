"""Variants on the fly, for anyone's `DataLoader`."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, overload

import numpy as np
import torch
from PIL import Image

from faceguise.api.generate import load_painter
from faceguise.core.names import variant_name
from faceguise.errors import FaceguiseError
from faceguise.faces.detector import load_detector
from faceguise.faces.geometry import TEMPLATE, TYPICAL_LANDMARKS, Face
from faceguise.synthesis.overlay import Look
from faceguise.synthesis.painter import Painter, plan
from faceguise.synthesis.photos import paint_faces

SEEN = 0.6  # the confidence from which a glance's landmarks are better than the usual ones


class RandomVariant:
    """With chance `p`, paint one of `variants` on a face crop. It draws from PyTorch's random numbers.

    It takes and returns a PIL image, a uint8 array of shape (height, width, 3), or a tensor of shape
    (channels, height, width) that is uint8 or runs from 0 to 1. As in albumentations, a call with `image=` returns
    its arguments as a dict.

    A call may pass five landmarks in pixels. Otherwise a detector glances at the crop. If it sees no face, or without
    `follow_pose`, the crop is taken to be aligned to ArcFace's template, or with `aligned=False` to be a frontal box.
    """

    def __init__(
        self,
        variants: str | Sequence[str] = "mask",
        p: float = 0.5,
        model: str | Path = "overlay",
        aligned: bool = True,
        follow_pose: bool = True,
        looks: Mapping[str, Look] | None = None,
    ) -> None:
        self.variants = [variant_name(name) for name in ([variants] if isinstance(variants, str) else variants)]
        self.p, self.model, self.aligned, self.looks = p, model, aligned, looks
        # Named here, so that the workers all use one, and none has to fetch it.
        self.detector = load_detector().name if follow_pose else None
        for variant in self.variants:
            plan(self._painters, variant)

    @cached_property
    def _painters(self) -> list[Painter]:
        return [load_painter(self.model, self.looks)]

    def __getstate__(self) -> dict[str, Any]:
        """Each worker process opens the model for itself."""
        return {name: value for name, value in vars(self).items() if name != "_painters"}

    @overload
    def __call__[Picture: (Image.Image, np.ndarray, torch.Tensor)](
        self, picture: Picture, landmarks: np.ndarray | None = None
    ) -> Picture: ...

    @overload
    def __call__(self, *, image: Any, landmarks: np.ndarray | None = None, **targets: Any) -> dict[str, Any]: ...

    def __call__(self, picture: Any = None, landmarks: np.ndarray | None = None, **targets: Any) -> Any:
        if picture is not None and not targets:
            return self._apply(picture, landmarks)
        if picture is not None or "image" not in targets:
            raise FaceguiseError("Call RandomVariant with a picture, or with image= and any other targets.")
        targets |= {} if landmarks is None else {"landmarks": landmarks}
        return targets | {"image": self._apply(targets["image"], landmarks)}

    def _apply(self, picture: Image.Image | np.ndarray | torch.Tensor, landmarks: np.ndarray | None) -> Any:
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
        face = Face.around(self._landmarks(image) if landmarks is None else np.asarray(landmarks, float))
        painted = image.copy()
        paint_faces(painted, [face], self._painters, self.variants[seed % len(self.variants)], seed)
        return painted

    def _landmarks(self, image: np.ndarray) -> np.ndarray:
        extent = np.array(image.shape[1::-1], float)
        if self.detector:
            face = load_detector(self.detector).network.glance(image, np.concatenate([[0, 0], extent]))
            if face.confidence > SEEN:
                return face.landmarks
        return (TEMPLATE if self.aligned else TYPICAL_LANDMARKS) * extent
