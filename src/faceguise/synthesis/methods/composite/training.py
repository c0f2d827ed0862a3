"""How the composite generator learns: from made-up pairs first, then from a critic and round the cycle."""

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
from faceguise.synthesis.methods.composite.anchors import finding_loss
from faceguise.synthesis.methods.composite.networks import CompositeGenerator, Critic, StyleEncoder
from faceguise.synthesis.methods.composite.pairs import Pairs, jittered
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.painter import can_paint
from faceguise.training.loop import Job, Update, flat_then_linear

_ROUGH = 0.1  # how far a transplant's changed pixels are trusted as a target for alpha


class Composite(Method):
    steps: int = Field(2000, ge=1, description="Training steps, shared by all variants")
    batch: int = Field(4, ge=2, description="Faces from each side in a step")
    width: int = Field(16, ge=8, le=128, description="Channels of the first layer at 64 px")
    rate: float = Field(0.002, gt=0, description="Learning rate")
    warm_up: float = Field(0.15, ge=0, le=1, description="Share of the steps taken before the critic joins")
    cycle_share: float = Field(
        0.1, ge=0, le=1, description="Share of the steps that take a variant off and put it back"
    )
    adversarial_weight: float = Field(0.3, ge=0, description="Weight of fooling the critic")
    outline_weight: float = Field(0.3, ge=0, description="Weight of keeping the outline that the warm-up taught")
    region_weight: float = Field(0.1, ge=0, description="Weight of keeping alpha inside the region")
    opacity_weight: float = Field(0.5, ge=0, description="Weight of painting either fully or not at all")
    style_noise: float = Field(0.3, ge=0, lt=1, description="Noise on encoded styles; less gives more variety")

    def models(self, lessons: Lessons, variants: Sequence[str]) -> Iterator[Model]:
        if learned := lessons.curriculum(variants):
            taught_by = FaceSet.join([lessons.plain, *map(lessons.real, learned)])
            drawn = [variant for variant in learned if not len(lessons.real(variant))]
            yield Model(learned, lambda: self._job(lessons, learned), taught_by, drawn)

    def networks(self) -> dict[str, tuple[nn.Module, Sequence[Tensor]]]:
        generator = CompositeGenerator(256, 1, self.width)
        critic = Critic(256, 1, self.width)
        return {"generator": (generator, generator.example()), "critic": (critic, generator.example()[:2])}

    def _job(self, lessons: Lessons, variants: Sequence[str]) -> Job:
        sources = [_pairs(lessons, variant) for variant in variants]
        generator = CompositeGenerator(lessons.size, len(variants), self.width)
        encoder, critic = StyleEncoder(generator.style_size), Critic(lessons.size, len(variants), self.width)
        painting, judging = (
            torch.optim.Adam(weights, self.rate, (0.5, 0.99), fused=True)
            for weights in ([*generator.parameters(), *encoder.parameters()], critic.parameters())
        )
        # In the first half of a batch the plain face is real, and in the second half the example is.
        plain, worn = slice(self.batch), slice(self.batch, None)
        free = self.batch // 2  # this many plain faces get a random style, and only the critic can judge them

        def step(progress: float) -> Iterator[Update]:
            index = int(torch.randint(len(variants), ()))
            variant, (hosts, examples) = torch.full((2 * self.batch,), index, device=device()), sources[index]
            rows, anchors = jittered(hosts.draw(self.batch), examples.draw(self.batch))
            without, wearing, maps = rows.split(3, 1)
            region, changed = ((maps + 1) / 2).split(1, 1)
            area, warming, losses = region.mean().clamp(min=0.05), progress < self.warm_up, {}

            style = encoder(wearing - without)
            style = style * (1 - self.style_noise**2) ** 0.5 + self.style_noise * torch.randn_like(style)
            if not warming:
                style = torch.cat([torch.randn_like(style[:free]), style[free:]])
            if torch.rand(()) < self.cycle_share and hosts is not examples:
                # Detached, so that nothing can be smuggled round the cycle under a translucent mask.
                removed, _ = blend(wearing, *generator.paint(wearing, variant, 0 * style, anchors, remove=True)[:2])
                losses["removal"] = F.l1_loss(removed, without) / area
                without = without if warming else torch.cat([without[plain], removed[worn].detach()])

            colour, logits, heatmaps = generator.paint(without, variant, style, anchors)
            fake, alpha = blend(without, colour, logits)
            losses["anchors"] = finding_loss(heatmaps, anchors)
            rarity = (area / changed[plain].mean()).sqrt().clamp(1, 3)  # thin rims count for more
            # Taken on the logits, so that alpha can't die out and leave a copy of the input.
            shape = F.binary_cross_entropy_with_logits(logits, changed, reduction="none", pos_weight=rarity) / area
            if warming:
                yield painting, losses | {"rebuild": F.l1_loss(fake, wearing) / area, "shape": shape[plain].mean()}
                return

            window = (4 * region).clamp(max=1)  # the critic sees only the region, or it would learn who is who
            trust = 1 if hosts is examples else _ROUGH
            losses["rebuild"] = F.l1_loss(fake[free:], wearing[free:]) / area
            losses["shape"] = trust * shape[worn].mean() + self.outline_weight * shape[plain].mean()
            losses["region"] = self.region_weight * (F.softplus(logits + 2) * (1 - window)).mean() / area
            losses["opacity"] = self.opacity_weight * (alpha * (1 - alpha)).mean() / area
            losses["adversarial"] = self.adversarial_weight * verdict_loss(critic(fake * window, variant), True)
            yield painting, losses
            shown = torch.cat([wearing[worn] * window[worn], fake[plain].detach() * window[plain]])
            yield judging, {"critic": critic_loss(critic(shown, variant))}

        return Job(generator, [painting, judging], step, self.steps, [encoder, critic], flat_then_linear, 0.05)


def _pairs(lessons: Lessons, variant: str) -> tuple[Pairs, Pairs]:
    """Pairs whose plain side is real, and pairs whose worn side is. With no real example, drawings serve as both."""
    plain, real, region = lessons.plain, lessons.real(variant), lessons.region(variant)
    if can_paint([Overlay()], variant):
        hosts = Pairs.drawn(plain, variant, region)
    else:
        hosts = Pairs.transplanted(plain, real, region, hosts_wear=False)
    return hosts, Pairs.transplanted(real, plain, region, hosts_wear=True) if len(real) else hosts
