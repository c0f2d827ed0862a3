"""DCGAN (Radford et al., 2016) with a Wasserstein loss: new plain photos of each person, from noise."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from faceguise.core.devices import device
from faceguise.core.names import PLAIN
from faceguise.faces.store import FaceSet
from faceguise.synthesis.adversarial import adam, initialise
from faceguise.synthesis.method import Generator, Model, PublishedMethod, blend, opaque
from faceguise.synthesis.training_data import TrainingData
from faceguise.training.batches import Bank
from faceguise.training.loop import Job, Update, constant

NOISE = 100
_CLIP, _PENALTY = 0.01, 10


class DcGenerator(Generator):
    """Its variant input picks the person. It takes nothing from the image but its size and whether it is grey."""

    def __init__(self, size: int, people: int, width: int, style_size: int = NOISE) -> None:
        super().__init__(size, style_size, people=people, width=width)
        self.start = nn.Linear(NOISE, 8 * width * (size // 16) ** 2)
        self.person = nn.Embedding(people, self.start.out_features)
        layers: list[nn.Module] = [nn.Unflatten(1, (8 * width, size // 16, size // 16))]
        for inputs, outputs in itertools.pairwise([8 * width, 4 * width, 2 * width, width, 3]):
            layers += [nn.BatchNorm2d(inputs), nn.ReLU(), nn.ConvTranspose2d(inputs, outputs, 4, 2, 1)]
        self.layers = nn.Sequential(*layers, nn.Tanh())
        initialise(self)
        nn.init.normal_(self.person.weight, std=0.2)

    def forward(self, image: Tensor, person: Tensor, style: Tensor) -> tuple[Tensor, Tensor]:
        uniform = torch.erf(style / 2**0.5)
        return opaque(self.layers(self.start(uniform) + self.person(person)))


class DcCritic(nn.Module):
    """Conditioned by projection (Miyato and Koyama, 2018). It has no batch statistics, which a penalty forbids."""

    def __init__(self, size: int, people: int, width: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in itertools.pairwise([3, width, 2 * width, 4 * width, 8 * width]):
            layers += [nn.Conv2d(inputs, outputs, 4, 2, 1), nn.LeakyReLU(0.2)]
        self.layers = nn.Sequential(*layers, nn.Flatten())
        self.score = nn.Linear(8 * width * (size // 16) ** 2, 1)
        self.person = nn.Embedding(people, self.score.in_features)
        initialise(self)

    def forward(self, image: Tensor, person: Tensor) -> Tensor:
        features = self.layers(image)
        return self.score(features)[:, 0].float() + (features * self.person(person)).sum(1)


class DcGan(PublishedMethod):
    EDITS: ClassVar = False
    PRESETS: ClassVar = {
        "paper": {"size": 64, "width": 64, "batch": 128, "steps": None, "epochs": 50, "rate": 2e-4, "per_person": True}
        | {"critic_steps": 5}
    }

    batch: int = Field(32, ge=2, description="Faces in a step")
    size: int = Field(32, ge=32, multiple_of=16, description="Side of the generated faces")
    width: int = Field(16, ge=2, description="Filters of the outermost layer")
    rate: float = Field(2e-3, gt=0, description="Learning rate")
    per_person: bool = Field(False, description="One model per person, not one that is told the person")
    lipschitz: Literal["penalty", "clipping"] = Field("penalty", description="How the critic is kept smooth")
    critic_steps: int = Field(1, ge=1, description="Critic updates per generator update")

    def models(self, data: TrainingData, variants: Sequence[str]) -> Iterator[Model]:
        # Validation people too, as it can make only those whom it has learned. Their probes stay unseen.
        faces = data.training.where(variant=PLAIN, person=data.training.people)
        for group in [faces.where(person=person) for person in faces.people] if self.per_person else [faces]:
            yield Model([PLAIN], functools.partial(self._job, group), group, people=group.people)

    def networks(self) -> dict[str, tuple[nn.Module, Sequence[Tensor]]]:
        generator = DcGenerator(self.size, 1, self.width)
        critic = DcCritic(self.size, 1, self.width)
        return {"generator": (generator, generator.example()), "critic": (critic, generator.example()[:2])}

    def _job(self, faces: FaceSet) -> Job:
        bank = Bank(faces, self.size)
        owners = torch.from_numpy(np.searchsorted(faces.people, faces.table.person.to_numpy(str))).to(device())
        generator, critic = (kind(self.size, len(faces.people), self.width) for kind in (DcGenerator, DcCritic))
        generator_optimiser = adam([generator], self.rate, second_moment=0.99)
        critic_optimiser = adam([critic], self.rate, second_moment=0.99)

        def step(progress: float) -> Iterator[Update]:
            for _ in range(self.critic_steps):
                rows = bank.rows(self.batch)
                real, person = bank[rows], owners[rows]
                fake = blend(real, *generator(real, person, torch.randn(self.batch, NOISE, device=device())))[0]
                on_real, on_fake = critic(torch.cat([real, fake.detach()]), person.repeat(2)).chunk(2)
                losses = {"wasserstein": on_fake.mean() - on_real.mean()}
                if self.lipschitz == "penalty":
                    between = real.lerp(fake.detach(), torch.rand_like(real[:, :1, :1, :1])).requires_grad_()
                    (slope,) = torch.autograd.grad(critic(between, person).sum(), between, create_graph=True)
                    losses["penalty"] = _PENALTY * (slope.flatten(1).norm(dim=1) - 1).square().mean()
                yield critic_optimiser, losses
                if self.lipschitz == "clipping":
                    for weights in critic.parameters():
                        weights.detach().clamp_(-_CLIP, _CLIP)
            yield generator_optimiser, {"adversarial": -critic(fake, person).mean()}

        optimisers, steps = [generator_optimiser, critic_optimiser], self.steps_for(len(bank))
        return Job(generator, optimisers, step, steps, [critic], constant, ema_share=0.03, replayable=bank.on_device)
