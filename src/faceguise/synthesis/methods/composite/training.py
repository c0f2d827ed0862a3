"""How the composite generator learns: from transplants first, then from a critic, and always round the cycle."""

from collections.abc import Iterator, Sequence

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from faceguise.data.store import FaceSet
from faceguise.devices import device
from faceguise.synthesis.adversarial import critic_loss, verdict_loss
from faceguise.synthesis.lessons import Lessons
from faceguise.synthesis.method import Method, Model, blend
from faceguise.synthesis.methods.composite.networks import CompositeGenerator, Critic, StyleEncoder
from faceguise.synthesis.methods.composite.transplants import Transplants
from faceguise.training.augment import Jitter
from faceguise.training.loop import Job, Update, flat_then_linear

_JITTER = Jitter(degrees=6, shift=0.04, zoom=0.06, flip=True)


class Composite(Method):
    steps: int = Field(3000, ge=1, description="Training steps, shared by all variants")
    batch: int = Field(4, ge=2, description="Faces from each side in a step")
    width: int = Field(16, ge=8, le=128, description="Channels of the first layer at 64 px")
    rate: float = Field(0.002, gt=0, description="Learning rate")
    warm_up: float = Field(0.15, ge=0, le=1, description="Share of the steps taken before the critic joins")
    cycle_weight: float = Field(0.5, ge=0, description="Weight of restoring a face after the round trip")
    adversarial_weight: float = Field(0.5, ge=0, description="Weight of fooling the critic")
    transplant_weight: float = Field(1, ge=0, description="Weight of matching transplants after the warm-up")
    region_weight: float = Field(0.1, ge=0, description="Weight of keeping alpha on the region")
    style_noise: float = Field(0.3, ge=0, lt=1, description="Noise on encoded styles; less gives more variety")

    def models(self, lessons: Lessons, variants: Sequence[str]) -> Iterator[Model]:
        if learned := lessons.curriculum(variants):
            taught_by = FaceSet.join([lessons.plain, *map(lessons.real, learned)])
            drawn = [variant for variant in learned if not len(lessons.real(variant))]
            yield Model(learned, lambda: self._job(lessons, learned), taught_by, drawn)

    def networks(self) -> dict[str, tuple[nn.Module, Sequence[Tensor]]]:
        generator = CompositeGenerator(256, 1, self.width)
        return {
            "generator": (generator, generator.example()),
            "critic": (Critic(256, 2, self.width), generator.example()[:2]),
        }

    def _job(self, lessons: Lessons, variants: Sequence[str]) -> Job:
        size, count = lessons.size, len(variants)
        pairs = [Transplants.of(lessons.plain, lessons.examples(name), lessons.region(name), size) for name in variants]
        generator = CompositeGenerator(size, count, self.width)
        encoder, critic = StyleEncoder(generator.style_size), Critic(size, 2 * count, self.width)
        painting = [*generator.parameters(), *encoder.parameters()]
        optimisers = [torch.optim.Adam(w, self.rate, (0.5, 0.99), fused=True) for w in (painting, critic.parameters())]

        def step(progress: float) -> Iterator[Update]:
            variant, half = int(torch.randint(count, ())), self.batch
            # In the first half of each tensor the plain face is real, and in the second half the example is.
            without, wearing, region = _JITTER.move(torch.cat(pairs[variant].draw(half))).split(3, 1)
            region = (region + 1) / 2
            real, rough = torch.cat([without[:half], wearing[half:]]), torch.cat([wearing[:half], without[half:]])
            # Task `variant` puts it on, and task `count + variant` takes it off.
            forth = torch.tensor([variant, count + variant], device=device()).repeat_interleave(half)
            back = forth.flip(0)
            seen = encoder(wearing[half:] * region[half:])
            seen = seen * (1 - self.style_noise**2) ** 0.5 + self.style_noise * torch.randn_like(seen)
            restoring_style = torch.cat([torch.zeros_like(seen), seen])
            changed = region * (4 * (wearing - without).abs().mean(1, keepdim=True)).clamp(max=1)
            area = region.mean().clamp(min=0.05)

            if progress < self.warm_up:
                colour, logits = generator(rough, back, restoring_style)
                yield (
                    optimisers[0],
                    {
                        "transplant": F.l1_loss(blend(rough, colour, logits)[0], real) / area,
                        "region": F.binary_cross_entropy_with_logits(logits, changed) / area,
                    },
                )
                return

            window = (4 * region).clamp(max=1)  # the critic sees only the region, or it would learn who is who
            fresh_style = torch.cat([torch.randn_like(seen), torch.zeros_like(seen)])
            start = torch.cat([real, rough[half:]])
            colour, logits = generator(start, torch.cat([forth, back[half:]]), torch.cat([fresh_style, seen]))
            fake, repaired = blend(start, colour, logits)[0].split(2 * half)
            restored, _ = blend(fake, *generator(fake, back, restoring_style))
            yield (
                optimisers[0],
                {
                    "adversarial": self.adversarial_weight * verdict_loss(critic(fake * window, forth), True),
                    "cycle": self.cycle_weight * F.l1_loss(restored, real) / area,
                    "transplant": self.transplant_weight * F.l1_loss(repaired, real[half:]) / area,
                    # Taken on the logits, so that alpha can neither die out nor spread beyond the region.
                    "region": self.region_weight
                    * F.binary_cross_entropy_with_logits(logits[: 2 * half], changed)
                    / area,
                },
            )
            scores = critic(torch.cat([real * window, fake.detach() * window]), torch.cat([back, forth]))
            yield optimisers[1], {"critic": critic_loss(scores)}

        return Job(generator, list(optimisers), step, self.steps, [encoder, critic], flat_then_linear, ema_share=0.05)
