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
    quick_features: str = Field(
        "resnet18.a1_in1k", description="The model for checkpoints, trials, drawn references and the filter"
    )
    quick_side: int = Field(128, ge=80, description="Its input size for those scores")
    samples: int = Field(300, ge=4, le=5000, description="Most images on each side of a comparison")

    @property
    def quick_name(self) -> str:
        """It is far cheaper than Inception, and sees blur better. Whoever can't download one can't download either."""
        return PIXELS if self.features == PIXELS else self.quick_features


@dataclass(frozen=True)
class Features:
    name: str
    side: int
    cache: Path | None = None

    def __str__(self) -> str:
        return PIXELS if self.name == PIXELS else f"{self.name} at {self.side} px"

    def __call__(self, images: np.ndarray) -> np.ndarray:
        if self.name == PIXELS:
            return resize_all(images, 16).reshape(len(images), -1) / 127.5 - 1
        batches = [images[start : start + _BATCH] for start in range(0, len(images), _BATCH)]
        spread = ranks.spread if ranks.world_size() > 1 else thread_map
        with torch_threads(1):
            return np.concatenate(list(spread(self._cached, batches)))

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
            network = _pretrained(self.name, "set quality.features to pixels")
        pixels = F.interpolate(_normalised(images, network), self.side, mode="bilinear", antialias=True)
        with torch.no_grad(), autocast():
            return network(pixels).float().cpu().numpy()


@torch.no_grad()
def patch_features(name: str, images: np.ndarray) -> torch.Tensor:
    """A vision transformer's features on the CPU, of shape (images, rows, columns, features)."""
    network = _pretrained(name, "set the variant to null in methods.composite.worn_as", img_size=images.shape[1])
    batches = []
    for start in range(0, len(images), _BATCH):
        with autocast():
            tokens = network.forward_features(_normalised(images[start : start + _BATCH], network))
        batches.append(tokens[:, network.num_prefix_tokens :].float().cpu())
    return torch.cat(batches).unflatten(1, network.patch_embed.grid_size)


def _normalised(images: np.ndarray, network: Any) -> torch.Tensor:
    mean, deviation = (torch.tensor(network.pretrained_cfg[key], device=device()) for key in ("mean", "std"))
    return ((torch.tensor(images, device=device()) / 255 - mean) / deviation).permute(0, 3, 1, 2)


@functools.cache
def _pretrained(name: str, way_round: str, **options: int) -> Any:
    import timm

    try:
        with torch.random.fork_rng():
            network = timm.create_model(name, pretrained=True, num_classes=0, **options)
    except Exception as error:  # timm passes on whatever its download raised
        raise FaceguiseError(
            f"The feature network {name!r} could not be loaded ({error}). "
            f"Check the name and the connection, or {way_round}."
        ) from error
    return network.eval().to(device(), memory_format=torch.channels_last)
