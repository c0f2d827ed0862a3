"""Faces as tensors. Networks take floats from -1 to 1, of shape (batch, 3, height, width)."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from faceguise.core.devices import device
from faceguise.faces.store import FaceSet

# Larger sets stay in their memory-mapped shards, so that memory does not grow with the data.
RESIDENT_BYTES = 2**28
RESIDENT_GPU_SHARE = 1 / 32


def from_pixels(pixels: Tensor | np.ndarray, size: int | None = None) -> Tensor:
    if isinstance(pixels, np.ndarray):
        pixels = torch.tensor(pixels, device=device())
    images = pixels.permute(0, 3, 1, 2).float() / 127.5 - 1
    return images if size in (None, images.shape[-1]) else resized(images, size)


def to_pixels(images: Tensor) -> Tensor:
    return ((images.float() + 1) * 127.5).round().clamp(0, 255).to(torch.uint8).permute(0, 2, 3, 1)


def resized(images: Tensor, size: int) -> Tensor:
    return F.interpolate(images, (size, size), mode="bilinear", antialias=True)


def _room() -> float:
    if device().type == "cuda":
        return RESIDENT_GPU_SHARE * torch.cuda.get_device_properties(device()).total_memory
    return RESIDENT_BYTES


class Bank:
    """Faces to draw batches from, at one size."""

    def __init__(self, faces: FaceSet, size: int | None = None) -> None:
        self._faces, self._size = faces, size
        self._resident = None
        if len(faces) * (size or faces.size) ** 2 * 3 <= _room():
            self._resident = torch.cat([to_pixels(from_pixels(some.images(), size)) for some in faces.batches(64)])

    @property
    def on_device(self) -> bool:
        return self._resident is not None

    def __len__(self) -> int:
        return len(self._faces)

    def __getitem__(self, rows: Tensor) -> Tensor:
        pixels = self._faces.images(rows.cpu().numpy()) if self._resident is None else self._resident[rows]
        return from_pixels(pixels, self._size)

    def rows(self, count: int) -> Tensor:
        return torch.randint(len(self), (count,), device=device())

    def draw(self, count: int) -> Tensor:
        return self[self.rows(count)]
