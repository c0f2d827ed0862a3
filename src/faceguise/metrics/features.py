"""The image features behind FID and KID, with a cache keyed by the pixels."""

import functools
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch.nn import functional as F

from faceguise.core import ranks
from faceguise.core.devices import autocast, device, torch_threads
from faceguise.core.parallel import thread_map
from faceguise.core.settings import Settings
from faceguise.errors import FaceguiseError
from faceguise.faces.cropping import content_id
from faceguise.faces.store import write_array
from faceguise.files import atomic, digest, locked
from faceguise.photos.images import resize_all

PIXELS = "pixels"
_BATCH = 16
_LOADING = threading.Lock()


class QualitySettings(Settings):
    features: str = Field("inception_v3.tv_in1k", description="A timm model, or `pixels`, which needs no download")
    side: int = Field(299, ge=80, description="Input size of that model for reported scores")
    quick_side: int = Field(107, ge=80, description="Its input size for checkpoints, trials and drawn references")
    samples: int = Field(300, ge=4, le=5000, description="Most images on each side of a comparison")


@dataclass(frozen=True)
class Features:
    name: str
    side: int
    cache: Path | None = None
    # On small inputs a few images get huge activations, which would decide a KID by themselves.
    normalised: bool = False

    def __str__(self) -> str:
        return PIXELS if self.name == PIXELS else f"{self.name} at {self.side} px" + ", normalised" * self.normalised

    def __call__(self, images: np.ndarray) -> np.ndarray:
        if self.name == PIXELS:
            return resize_all(images, 16).reshape(len(images), -1) / 127.5 - 1
        batches = [images[start : start + _BATCH] for start in range(0, len(images), _BATCH)]
        spread = ranks.spread if ranks.world_size() > 1 else thread_map
        with torch_threads(1):
            rows = np.concatenate(list(spread(self._cached, batches)))
        return rows / np.sqrt((rows**2).mean(1, keepdims=True)).clip(1e-6) if self.normalised else rows

    def _cached(self, images: np.ndarray) -> np.ndarray:
        """Kept batch by batch, so that a result never depends on which images were asked for before."""
        if self.cache is None:
            return self._extract(images)
        path = self.cache / f"{digest(self.name, self.side, content_id(images))}.npy"
        with locked(path):  # or two workers that start together would both extract it
            if not path.exists():
                with atomic(path) as draft:
                    write_array(draft, self._extract(images))
        return np.load(path)

    def _extract(self, images: np.ndarray) -> np.ndarray:
        with _LOADING:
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
