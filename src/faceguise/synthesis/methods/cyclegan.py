"""CycleGAN (Zhu et al., 2017) as the disguise paper uses it: one unpaired model per add-on."""

import functools
from collections.abc import Iterator, Sequence
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from faceguise.core.devices import device
from faceguise.faces.store import FaceSet
from faceguise.synthesis.adversarial import GanLoss, adam, adversarial_loss, discriminator_loss, initialise
from faceguise.synthesis.method import Generator, Model, PublishedMethod, blend, opaque
from faceguise.synthesis.training_data import TrainingData
from faceguise.training.batches import Bank
from faceguise.training.loop import Job, Update, flat_then_linear


def _normalised(convolution: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
    # Instance normalisation, in the form that is quick on channels-last tensors.
    return [convolution, nn.GroupNorm(convolution.out_channels, convolution.out_channels, affine=False)]


class Residual(nn.Sequential):
    def __init__(self, channels: int) -> None:
        first, second = (_normalised(nn.Conv2d(channels, channels, 3, 1, 1, padding_mode="reflect")) for _ in range(2))
        super().__init__(*first, nn.ReLU(), *second)

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


class ResnetGenerator(Generator):
    def __init__(self, size: int, width: int, blocks: int, skip: bool, style_size: int = 1) -> None:
        super().__init__(size, style_size, width=width, blocks=blocks, skip=skip)
        self.skip = skip
        layers = [*_normalised(nn.Conv2d(3, width, 7, 1, 3, padding_mode="reflect")), nn.ReLU()]
        for channels in (width, 2 * width):
            layers += [*_normalised(nn.Conv2d(channels, 2 * channels, 3, 2, 1)), nn.ReLU()]
        layers += [Residual(4 * width) for _ in range(blocks)]
        for channels in (2 * width, width):
            layers += [*_normalised(nn.ConvTranspose2d(2 * channels, channels, 3, 2, 1, 1)), nn.ReLU()]
        self.layers = initialise(nn.Sequential(*layers, nn.Conv2d(width, 3, 7, 1, 3, padding_mode="reflect")))

    def forward(self, image: Tensor, *_: Tensor) -> tuple[Tensor, Tensor]:
        return opaque(image + self.layers(image) if self.skip else self.layers(image).tanh())


def patch_discriminator(width: int, halvings: int) -> nn.Module:
    """With three halvings, each score sees 70x70 pixels."""
    layers: list[nn.Module] = [nn.Conv2d(3, width, 4, 2, 1), nn.LeakyReLU(0.2)]
    for depth in range(halvings):
        stride = 1 if depth == halvings - 1 else 2
        layers += [*_normalised(nn.Conv2d(width << depth, 2 * width << depth, 4, stride, 1)), nn.LeakyReLU(0.2)]
    return initialise(nn.Sequential(*layers, nn.Conv2d(width << halvings, 1, 4, 1, 1)))


class CycleGan(PublishedMethod):
    PRESETS: ClassVar = {
        "paper": {"size": 256, "width": 64, "blocks": 9, "skip": False, "batch": 1, "steps": None, "epochs": 200}
        | {"rate": 2e-4, "loss": "log", "cycle_weight": 10}
    }

    batch: int = Field(2, ge=1, description="Faces from each side in a step")
    size: int = Field(64, ge=32, multiple_of=4, description="Side of the network's input")
    width: int = Field(8, ge=2, description="Filters of the first layer")
    blocks: int = Field(3, ge=1, description="Residual blocks")
    skip: bool = Field(True, description="Add the input to the output, which saves learning to copy")
    rate: float = Field(2e-3, gt=0, description="Learning rate")
    loss: GanLoss = Field("least-squares", description="The adversarial loss")
    cycle_weight: float = Field(3, ge=0, description="Weight of the cycle loss")

    def models(self, data: TrainingData, variants: Sequence[str]) -> Iterator[Model]:
        for variant in data.variants_to_learn(variants):
            real = data.real(variant)
            build = functools.partial(self._job, data, variant)
            yield Model([variant], build, FaceSet.join([data.plain, real]), [] if len(real) else [variant])

    def networks(self) -> dict[str, tuple[nn.Module, Sequence[Tensor]]]:
        generator = self._generator()
        return {
            "generator": (generator, generator.example()),
            "discriminator": (self._discriminator(), generator.example()[:1]),
        }

    def _generator(self) -> ResnetGenerator:
        return ResnetGenerator(self.size, self.width, self.blocks, self.skip)

    def _discriminator(self) -> nn.Module:
        return patch_discriminator(max(16, self.width), 3)

    def _job(self, data: TrainingData, variant: str) -> Job:
        loaded = round(self.size * 286 / 256)
        banks = Bank(data.plain, loaded), Bank(data.examples(variant), loaded)
        add, remove = self._generator(), self._generator()
        plain_discriminator, variant_discriminator = self._discriminator(), self._discriminator()
        generator_optimiser = adam([add, remove], self.rate)
        discriminator_optimiser = adam([plain_discriminator, variant_discriminator], self.rate)

        def cropped(bank: Bank) -> Tensor:
            top, left, flip = torch.randint(loaded - self.size + 1, (3,), device=device())
            side = torch.arange(self.size, device=device())
            columns = left + torch.where(flip % 2 == 1, side.flip(0), side)
            images = bank.draw(self.batch)[:, :, top + side[:, None], columns]
            return images.contiguous(memory_format=torch.channels_last)

        def through(generator: nn.Module, images: Tensor) -> Tensor:
            return blend(images, *generator(images))[0]

        def fooling(discriminator: nn.Module, fake: Tensor) -> Tensor:
            return adversarial_loss(discriminator(fake), True, self.loss)

        def telling(discriminator: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
            return discriminator_loss(discriminator(torch.cat([real, fake.detach()])), self.loss)

        def step(progress: float) -> Iterator[Update]:
            plain, worn = map(cropped, banks)
            fake_worn, fake_plain = through(add, plain), through(remove, worn)
            cycle = F.l1_loss(through(remove, fake_worn), plain) + F.l1_loss(through(add, fake_plain), worn)
            adversarial = fooling(variant_discriminator, fake_worn) + fooling(plain_discriminator, fake_plain)
            yield generator_optimiser, {"adversarial": adversarial, "cycle": self.cycle_weight * cycle}
            on_worn = telling(variant_discriminator, worn, fake_worn)
            on_plain = telling(plain_discriminator, plain, fake_plain)
            yield discriminator_optimiser, {"discriminator": on_worn + on_plain}

        optimisers = [generator_optimiser, discriminator_optimiser]
        helpers = [remove, plain_discriminator, variant_discriminator]
        steps, replayable = self.steps_for(max(map(len, banks))), all(bank.on_device for bank in banks)
        return Job(add, optimisers, step, steps, helpers, flat_then_linear, replayable=replayable)
