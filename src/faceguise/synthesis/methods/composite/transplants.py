"""Rough pairs from unpaired photos: swap the variant's region between two faces in a like pose.

They give the generator a head start, and a reason to paint from its first step.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from faceguise.data.geometry import cut, similarity
from faceguise.data.images import resize_all
from faceguise.data.store import FaceSet
from faceguise.devices import device
from faceguise.synthesis.regions import placed
from faceguise.training.batches import from_pixels

MOST_BYTES = 2**27
_CANDIDATES = 3


@dataclass(frozen=True)
class Transplants:
    """Each row stacks a face without the variant, the same face with it, and the region: seven channels."""

    from_plain: Tensor  # the face without is real
    from_examples: Tensor  # the face with is real

    @classmethod
    def of(cls, plain: FaceSet, examples: FaceSet, region: np.ndarray, size: int) -> "Transplants":
        count = min(3000, MOST_BYTES // (14 * size**2))
        plain, examples = plain.sample(count), examples.sample(count)
        given = _swapped(plain, examples, region, size, count)
        taken = _swapped(examples, plain, region, size, count)[..., [3, 4, 5, 0, 1, 2, 6]]
        return cls(torch.from_numpy(given).to(device()), torch.from_numpy(taken).to(device()))

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        plain, examples = (rows[torch.randint(len(rows), (count,))] for rows in (self.from_plain, self.from_examples))
        return from_pixels(plain), from_pixels(examples)


def _swapped(hosts: FaceSet, givers: FaceSet, region: np.ndarray, size: int, count: int) -> np.ndarray:
    """Each host, the host with a giver's region, and that region."""
    host_images, giver_images = (resize_all(faces.images(), size) for faces in (hosts, givers))
    poses, people = givers.landmarks, givers.table.person.to_numpy(str)
    rows = []
    for image, landmarks, person in zip(host_images, hosts.landmarks, hosts.table.person, strict=True):
        distance = np.sqrt(((poses - landmarks) ** 2).mean((1, 2))) * np.where(people == (person or None), 0.4, 1)
        cover = placed(region, landmarks, size)
        around = (cv2.dilate(cover, np.ones((size // 8, size // 8))) - cover + 1e-6)[..., None]
        for giver in distance.argsort()[: max(1, min(_CANDIDATES, count // len(hosts)))]:
            patch = cut(giver_images[giver], similarity(landmarks, poses[giver] * size), size)
            gain = ((image * around).sum((0, 1)) + 1) / ((patch * around).sum((0, 1)) + 1)
            swapped = image + cover[..., None] * (patch * gain.clip(0.5, 2) - image)
            rows.append(np.dstack([image, swapped, cover * 255]).round().clip(0, 255).astype(np.uint8))
    return np.stack(rows)
