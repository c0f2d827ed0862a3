"""Pairs of one face without and with a variant, made from unpaired photos."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor

from faceguise.core.devices import device
from faceguise.faces.geometry import cut, similarity
from faceguise.faces.store import FaceSet
from faceguise.synthesis.methods.composite.anchors import anchors_of
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.painter import paint_crop
from faceguise.synthesis.regions import placed
from faceguise.training.augment import Jitter, warp
from faceguise.training.batches import from_pixels

MOST_BYTES, MOST_ROWS = 2**26, 2000
_CANDIDATES = 3
_ONE_SIDED = 10  # grey levels by which the two halves of a face change differently, as under a light from the left
_JITTER = Jitter(degrees=6, shift=0.04, zoom=0.06, brightness=0.25)


class Pairs:
    """Each row stacks eight channels: the face without, the face with, the region, and what changed."""

    def __init__(self, rows: list[np.ndarray], landmarks: np.ndarray) -> None:
        stacked = np.stack(rows)
        self._rows = torch.from_numpy(stacked).to(device())
        self._anchors = anchors_of(landmarks).to(device())
        mean = stacked.mean((0, 1))  # of each column and channel
        left, right = np.array_split(mean[:, 3:6] - mean[:, :3], 2)
        self.is_one_sided = abs(left.mean() - right.mean()) > _ONE_SIDED

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """Rows, and where their eyes and mouth are."""
        chosen = torch.randint(len(self._rows), (count,))
        return from_pixels(self._rows[chosen]), self._anchors[chosen]

    @classmethod
    def drawn(cls, plain: FaceSet, variant: str, region: np.ndarray) -> Pairs:
        """Painted by the overlay: exact, but only as lifelike as its drawings."""
        faces, rows = plain[np.resize(np.random.default_rng(0).permutation(len(plain)), _most(plain))], []
        for seed, (image, landmarks) in enumerate(zip(faces.images(), faces.landmarks, strict=True)):
            wearing, alpha = paint_crop([Overlay()], image, landmarks, variant, seed)
            cover = np.maximum(placed(region, landmarks, faces.size) * 255, alpha)
            rows.append(np.dstack([image, wearing, cover, alpha]).astype(np.uint8))
        return cls(rows, faces.landmarks)

    @classmethod
    def transplanted(cls, hosts: FaceSet, givers: FaceSet, region: np.ndarray, hosts_wear: bool) -> Pairs:
        """Each host beside itself with the region of a giver in a like pose: rough, but one side is real."""
        hosts, givers, size = hosts.sample(_most(hosts)), givers.sample(_most(givers)), hosts.size
        giver_images, poses, people = givers.images(), givers.landmarks, givers.table.person.to_numpy(str)
        rows = []
        for image, landmarks, person in zip(hosts.images(), hosts.landmarks, hosts.table.person, strict=True):
            distance = np.sqrt(((poses - landmarks) ** 2).mean((1, 2))) * np.where(people == (person or None), 0.4, 1)
            cover = placed(region, landmarks, size)[..., None]
            around = cv2.dilate(cover, np.ones((size // 8, size // 8)))[..., None] - cover + 1e-6
            for giver in distance.argsort()[: min(_CANDIDATES, _most(hosts) // len(hosts))]:
                patch = cut(giver_images[giver], similarity(landmarks, poses[giver] * size), size)
                gain = ((image * around).sum((0, 1)) + 1) / ((patch * around).sum((0, 1)) + 1)
                change = cover * (patch * gain.clip(0.5, 2) - image)
                sides = (image + change, image) if hosts_wear else (image, image + change)
                row = np.dstack([*sides, cover * 255, 6 * np.abs(change).mean(2)])
                rows.append(row.round().clip(0, 255).astype(np.uint8))
        return cls(rows, hosts.landmarks.repeat(len(rows) // len(hosts), 0))


def jittered(*draws: tuple[Tensor, Tensor], mirror: bool) -> tuple[Tensor, Tensor]:
    """Draws, joined into one batch, then moved and relit, with their anchors following."""
    rows, anchors = (torch.cat(parts) for parts in zip(*draws, strict=True))
    matrices = replace(_JITTER, flip=mirror).matrices(rows)
    moved = torch.linalg.solve(matrices[..., :2], (anchors - matrices[:, None, :, 2]).mT).mT
    mirrored = matrices[:, :1, :1] < 0
    rows = warp(rows, matrices)
    rows[:, :6] = _JITTER.relight(rows[:, :6])
    return rows, torch.where(mirrored, moved[:, [1, 0, 2]], moved)


def _most(faces: FaceSet) -> int:
    return min(MOST_ROWS, MOST_BYTES // (8 * faces.size**2))
