"""The single-photo paper's paired conditional GAN (after Isola et al., 2017): one model per variation."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import ClassVar, Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional as F

from faceguise.core.progress import say
from faceguise.faces.geometry import cut, similarity
from faceguise.faces.store import FaceSet
from faceguise.synthesis.adversarial import adam, adversarial_loss, discriminator_loss, initialise
from faceguise.synthesis.method import Generator, Model, PublishedMethod, blend, opaque
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.painter import can_paint
from faceguise.synthesis.training_data import TrainingData
from faceguise.training.augment import Jitter
from faceguise.training.batches import Bank
from faceguise.training.loop import Job, Update, flat_then_linear

_JITTER = Jitter(degrees=3, shift=0.03, zoom=0.06)  # no flips: light from the left must stay on the left


class UNet(Generator):
    """Normalised per image, and with dropout in training only, so that a result never depends on its batch."""

    def __init__(self, size: int, width: int, depth: int, skip: bool, style_size: int = 1) -> None:
        super().__init__(size, style_size, width=width, depth=depth, skip=skip)
        self.skip = skip
        widths = [3, *(width * min(2**level, 8) for level in range(depth))]
        self.down, self.up = nn.ModuleList(), nn.ModuleList()
        for level, (outer, inner) in enumerate(itertools.pairwise(widths)):
            innermost = level == depth - 1
            norm = nn.Identity() if level == 0 or innermost else nn.GroupNorm(inner, inner)
            self.down.append(nn.Sequential(nn.Conv2d(outer, inner, 4, 2, 1), norm, nn.LeakyReLU(0.2)))
            up = nn.Sequential(
                nn.ConvTranspose2d(inner if innermost else 2 * inner, 6 if skip and not level else outer, 4, 2, 1)
            )
            if level:
                up.extend([nn.GroupNorm(outer, outer), nn.ReLU(), nn.Dropout(0.5 if level >= 5 else 0)])
            self.up.insert(0, up)
        initialise(self)

    def forward(self, image: Tensor, *_: Tensor) -> tuple[Tensor, Tensor]:
        skips = [image]
        for layer in self.down:
            skips.append(layer(skips[-1]))
        features = self.up[0](skips.pop())
        for layer in self.up[1:]:
            features = layer(torch.cat([features, skips.pop()], 1))
        if not self.skip:
            return opaque(features.tanh())
        gain, offset = features.chunk(2, 1)  # light multiplies, so a shadow keeps the face's own detail
        return opaque((image + 1) * 2 * (2 * gain).sigmoid() - 1 + 0.3 * offset)


def pair_discriminator(width: int, stages: int) -> nn.Module:
    """Stride-1 convolutions with max pooling, on a source and a result together."""
    layers: list[nn.Module] = []
    for inputs, outputs in itertools.pairwise([6, *(width << stage for stage in range(stages))]):
        layers += [nn.Conv2d(inputs, outputs, 3, 1, 1), nn.MaxPool2d(2), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers, nn.Conv2d(width << stages - 1, 1, 3, 1, 1))


class Pix2Pix(PublishedMethod):
    PRESETS: ClassVar = {
        "paper": {"size": 256, "width": 64, "depth": 8, "skip": False, "batch": 1, "steps": None, "epochs": 200}
        | {"l1_weight": 100}
    }

    size: int = Field(64, ge=32, multiple_of=32, description="Side of the network's input")
    width: int = Field(16, ge=2, description="Filters of the first layer")
    depth: int = Field(4, ge=2, le=8, description="Halvings in the U-Net")
    skip: bool = Field(True, description="Predict a gain and an offset for the input, not a new image")
    rate: float = Field(0.002, gt=0, description="Learning rate")
    l1_weight: float = Field(30, ge=0, description="Weight of the L1 loss")

    def models(self, data: TrainingData, variants: Sequence[str]) -> Iterator[Model]:
        for variant in data.variants_to_learn(variants):
            plain, examples = data.real_pairs(variant)
            if len(examples.people) >= 2:
                yield Model([variant], functools.partial(self._job, _in_register(plain, examples), examples), examples)
            elif can_paint([Overlay()], variant):
                yield Model([variant], functools.partial(self._job, *data.drawn_pairs(variant)), data.plain, [variant])
            else:
                say(f"pix2pix needs two donors with both plain and {variant} photos.")

    def networks(self) -> dict[str, tuple[nn.Module, Sequence[Tensor]]]:
        generator = self._generator()
        pair = generator.example()[0].repeat(1, 2, 1, 1)
        return {"generator": (generator, generator.example()), "discriminator": (self._discriminator(), [pair])}

    def _generator(self) -> UNet:
        return UNet(self.size, self.width, self.depth, self.skip)

    def _discriminator(self) -> nn.Module:
        return pair_discriminator(self.width, min(4, self.depth - 1))

    @model_validator(mode="after")
    def _check_depth(self) -> Self:
        if self.size % 2**self.depth:
            raise ValueError(f"a size of {self.size} can't be halved {self.depth} times. Lower depth")
        return self

    def _job(self, plain: FaceSet, examples: FaceSet) -> Job:
        sources, targets = Bank(plain, self.size), Bank(examples, self.size)
        generator, discriminator = self._generator(), self._discriminator()
        generator_optimiser, discriminator_optimiser = adam([generator], self.rate), adam([discriminator], self.rate)

        def step(progress: float) -> Iterator[Update]:
            rows = sources.rows(self.batch)
            pair = _JITTER(torch.cat([sources[rows], targets[rows]], 1))
            source, target = pair.chunk(2, 1)
            fake = blend(source, *generator(source))[0]
            fake_pair = torch.cat([source, fake], 1)
            adversarial = adversarial_loss(discriminator(fake_pair), True, "log")
            yield generator_optimiser, {"adversarial": adversarial, "l1": self.l1_weight * F.l1_loss(fake, target)}
            scores = discriminator(torch.cat([pair, fake_pair.detach()]))
            yield discriminator_optimiser, {"discriminator": discriminator_loss(scores, "log")}

        optimisers, steps = [generator_optimiser, discriminator_optimiser], self.steps_for(len(sources))
        return Job(
            generator,
            optimisers,
            step,
            steps,
            [discriminator],
            flat_then_linear,
            ema_share=0.05,
            replayable=sources.on_device,
        )


def _in_register(plain: FaceSet, examples: FaceSet) -> FaceSet:
    """Each plain photo, moved onto its partner's landmarks. Ready crops are taken to be in register."""
    rows = zip(plain.images(), plain.landmarks, examples.landmarks, examples.table.cropped, strict=True)
    moved = [
        image if ready else cut(image, similarity(goal, own * plain.size), plain.size)
        for image, own, goal, ready in rows
    ]
    return FaceSet.of(np.stack(moved), plain.table)
