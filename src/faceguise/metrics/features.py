"""The image features behind FID and KID, with a cache keyed by the pixels."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch.nn import functional as F

from faceguise import ranks
from faceguise.data.cropping import content_id
from faceguise.data.images import resize_all
from faceguise.devices import autocast, device
from faceguise.errors import FaceguiseError
from faceguise.files import atomic, digest
from faceguise.settings import Settings

PIXELS = "pixels"
_BATCH = 16


class QualitySettings(Settings):
    features: str = Field("inception_v3.tv_in1k", description="A timm model, or `pixels`, which needs no download")
    side: int = Field(299, ge=80, description="Input size of that model for reported scores")
    quick_side: int = Field(107, ge=80, description="Its input size when choosing checkpoints")
    samples: int = Field(300, ge=4, le=5000, description="Most images on each side of a comparison")


@dataclass(frozen=True)
class Features:
    name: str
    side: int
    cache: Path | None = None

    def __call__(self, images: np.ndarray) -> np.ndarray:
        if self.name == PIXELS:
            return resize_all(images, 16).reshape(len(images), -1) / 127.5 - 1
        path = self.cache and self.cache / f"{digest(self.name, self.side, content_id(images))}.npy"
        if path and all(ranks.gathered(path.exists())):
            return np.load(path)
        batches = (images[start : start + _BATCH] for start in range(0, len(images), _BATCH))
        features = np.concatenate(list(ranks.spread(self._extract, batches)))
        if path and ranks.leads():
            with atomic(path) as draft:
                np.save(draft, features)
        return features

    def _extract(self, images: np.ndarray) -> np.ndarray:
        network = _pretrained(self.name)
        mean, deviation = (torch.tensor(network.pretrained_cfg[key], device=device()) for key in ("mean", "std"))
        pixels = ((torch.tensor(images, device=device()) / 255 - mean) / deviation).permute(0, 3, 1, 2)
        with torch.no_grad(), autocast():
            return network(F.interpolate(pixels, self.side, mode="bilinear", antialias=True)).float().cpu().numpy()


@functools.cache
def _pretrained(name: str) -> Any:
    import timm

    try:
        with torch.random.fork_rng():
            network = timm.create_model(name, pretrained=True, num_classes=0)
    except Exception as error:  # timm passes on whatever its download raised
        raise FaceguiseError(
            f"The feature network {name!r} could not be loaded ({error}). "
            "Check the name and the connection, or set quality.features to pixels."
        ) from error
    return network.eval().to(device(), memory_format=torch.channels_last)
