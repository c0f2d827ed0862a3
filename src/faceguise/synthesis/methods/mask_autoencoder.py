"""Masks by two auto-encoders: one imagines the face masked, the other finds that mask, which is then pasted on."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from faceguise.errors import FaceguiseError
from faceguise.faces.store import FaceSet
from faceguise.photos.catalog import list_files
from faceguise.photos.images import read_image, resize
from faceguise.synthesis.method import OPAQUE, Generator, Model, PublishedMethod
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.painter import paint_crop
from faceguise.synthesis.training_data import DESIGN, TrainingData
from faceguise.training.augment import Jitter
from faceguise.training.batches import Bank, resized
from faceguise.training.loop import Job, Update

SIZE, CODE = 80, 225
_MASKS = ("mask", "surgical", "cloth", "respirator", "scarf")
_MOST_TRIPLES = 4000


class AutoEncoder(nn.Module):
    """3x80x80, 16x78x78, 4x26x26, 225, and back."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            *(nn.Conv2d(3, 16, 3), nn.LeakyReLU(0.1), nn.Conv2d(16, 4, 3, 3), nn.LeakyReLU(0.1)),
            *(nn.Flatten(), nn.Linear(4 * 26**2, CODE)),
        )
        self.decoder = nn.Sequential(
            *(nn.Linear(CODE, 4 * 26**2), nn.LeakyReLU(0.1), nn.Unflatten(1, (4, 26, 26))),
            *(nn.ConvTranspose2d(4, 16, 3, 3), nn.LeakyReLU(0.1), nn.ConvTranspose2d(16, 3, 3)),
        )

    def forward(self, image: Tensor) -> Tensor:
        return self.decoder(self.encoder(image)).float()


class TwoStageMasker(Generator):
    def __init__(self, size: int = SIZE, style_size: int = 1) -> None:
        super().__init__(size, style_size)
        self.masker, self.segmenter = AutoEncoder(), AutoEncoder()

    def forward(self, image: Tensor, *_: Tensor) -> tuple[Tensor, Tensor]:
        masked = self.masker(image)
        region = (self.segmenter(masked).mean(1, keepdim=True) > 0).float()
        eroded = -F.max_pool2d(-region, 3, 1, 1)
        return masked, OPAQUE * (2 * F.max_pool2d(eroded, 3, 1, 1) - 1)


class MaskAutoencoder(PublishedMethod):
    PRESETS: ClassVar = {"paper": {"steps": None, "epochs": 100, "batch": 32, "robust": False}}

    batch: int = Field(8, ge=1, description="Triples in a step")
    rate: float = Field(1e-3, gt=0, description="Learning rate")
    design: int = Field(DESIGN, ge=0, description="The overlay's seed for the one mask design that it learns")
    folder: str | None = Field(None, description="Your own triples: face crops of one name in plain/, masked/ and map/")
    robust: bool = Field(True, description="Also train on moved and blurred faces")

    def models(self, data: TrainingData, variants: Sequence[str]) -> Iterator[Model]:
        if self.folder:
            triples = _read_triples(Path(self.folder))
            yield Model(variants[:1], functools.partial(self._job, triples), data.plain[:0])
            return
        for variant in (name for name in data.variants_to_learn(variants) if name in _MASKS):
            faces = data.plain.sample(_MOST_TRIPLES)
            yield Model([variant], functools.partial(self._job, self._drawn_triples(faces, variant)), faces, [variant])

    def networks(self) -> dict[str, tuple[nn.Module, Sequence[Tensor]]]:
        generator = TwoStageMasker()
        return {"both auto-encoders": (generator, generator.example())}

    def _drawn_triples(self, faces: FaceSet, variant: str) -> np.ndarray:
        triples = []
        for row, landmarks in enumerate(faces.landmarks):
            plain = resize(faces.images(slice(row, row + 1))[0], SIZE)
            masked, alpha = paint_crop([Overlay()], plain, landmarks, variant, self.design)
            triples.append([plain, masked, np.dstack([alpha] * 3)])
        return np.array(triples)

    def _job(self, triples: np.ndarray) -> Job:
        rows = pd.DataFrame(index=range(len(triples)))
        banks = [Bank(FaceSet.of(triples[:, part], rows)) for part in range(3)]
        network = TwoStageMasker()
        optimiser = torch.optim.Adam(network.parameters(), self.rate, fused=True)
        jitter = Jitter(degrees=8, shift=0.04, zoom=0.08, flip=True) if self.robust else Jitter(flip=True)

        def step(progress: float) -> Iterator[Update]:
            chosen = banks[0].rows(self.batch)
            plain, masked, region = jitter.move(torch.cat([bank[chosen] for bank in banks], 1)).chunk(3, 1)
            if self.robust:
                plain = resized(resized(plain, int(torch.randint(20, SIZE + 1, ()))), SIZE)
            imagined = network.masker(plain)
            found = network.segmenter(imagined.detach() if self.robust else masked)
            yield optimiser, {"masked face": F.mse_loss(imagined, masked), "map": F.mse_loss(found, region)}

        replayable = banks[0].on_device and not self.robust
        return Job(network, [optimiser], step, self.steps_for(2 * len(triples)), replayable=replayable)


def _read_triples(folder: Path) -> np.ndarray:
    parts = [
        {file.path.stem: file.path for file in list_files(folder / part) if not file.skipped}
        for part in ("plain", "masked", "map")
    ]
    if lone := sorted(set().union(*parts) - set(parts[0]).intersection(*parts)):
        raise FaceguiseError(f"{lone[0]} must be in each of plain/, masked/ and map/ under {folder}.")
    if not 0 < len(parts[0]) <= 10 * _MOST_TRIPLES:
        raise FaceguiseError(f"{folder} must hold between 1 and {10 * _MOST_TRIPLES:,} triples.")
    return np.array([[resize(read_image(part[name]), SIZE) for part in parts] for name in sorted(parts[0])])
