"""How smiles and lighting are learned: from made-up pairs first, then from a discriminator and round the cycle."""

from collections.abc import Iterator, Sequence

import torch
from pydantic import Field
from torch.nn import functional as F

from faceguise.core.devices import device
from faceguise.synthesis.adversarial import adam, adversarial_loss, discriminator_loss
from faceguise.synthesis.method import Method, blend
from faceguise.synthesis.methods.composite.anchors import finding_loss
from faceguise.synthesis.methods.composite.networks import CompositeGenerator, Discriminator, StyleEncoder
from faceguise.synthesis.methods.composite.pairs import Pairs, jittered
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.painter import can_paint
from faceguise.synthesis.training_data import TrainingData
from faceguise.training.loop import Job, Update, flat_then_linear

_STEPS_PER_REAL, _STEPS_PER_DRAWN, _FEWEST_STEPS_IF_REAL = 1000, 400, 2000
_ROUGH = 0.1  # how far a transplant's changed pixels are trusted as a target for alpha


class Repainting(Method):
    steps: int | None = Field(
        None, ge=1, description="Training steps, shared by all repainted variants; null suits them"
    )
    batch: int = Field(4, ge=2, description="Faces from each side in a step")
    width: int = Field(16, ge=8, le=128, description="Channels of the first layer at 64 px")
    rate: float = Field(0.002, gt=0, description="Learning rate")
    warm_up: float = Field(0.15, ge=0, le=1, description="Share of the steps taken before the discriminator joins")
    cycle_share: float = Field(
        0.1, ge=0, le=1, description="Share of the steps that take a variant off and put it back"
    )
    adversarial_weight: float = Field(0.3, ge=0, description="Weight of fooling the discriminator")
    outline_weight: float = Field(0.3, ge=0, description="Weight of keeping the outline that the warm-up taught")
    region_weight: float = Field(0.1, ge=0, description="Weight of keeping alpha inside the region")
    opacity_weight: float = Field(0.5, ge=0, description="Weight of painting either fully or not at all")
    style_noise: float = Field(0.3, ge=0, lt=1, description="Noise on encoded styles; less gives more variety")

    def job_for(
        self, generator: CompositeGenerator, data: TrainingData, variants: Sequence[str], repainted: Sequence[str]
    ) -> Job:
        """Teach the generator of these `variants` the `repainted` ones."""
        sources = [_pairs(data, variant) for variant in repainted]
        encoder = StyleEncoder(generator.style_size)
        discriminator = Discriminator(data.size, len(variants), self.width)
        generator_optimiser = adam([generator, encoder], self.rate, second_moment=0.99)
        discriminator_optimiser = adam([discriminator], self.rate, second_moment=0.99)
        # In the first half of a batch the plain face is real, and in the second half the example is.
        plain, worn = slice(self.batch), slice(self.batch, None)
        free = self.batch // 2  # this many plain faces get a random style, which only the discriminator checks

        def step(progress: float) -> Iterator[Update]:
            chosen = int(torch.randint(len(repainted), ()))
            variant = torch.full((2 * self.batch,), variants.index(repainted[chosen]), device=device())
            hosts, examples = sources[chosen]
            rows, anchors = jittered(hosts.draw(self.batch), examples.draw(self.batch), mirror=not hosts.is_one_sided)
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
                yield (
                    generator_optimiser,
                    losses | {"rebuild": F.l1_loss(fake, wearing) / area, "shape": shape[plain].mean()},
                )
                return

            # The discriminator sees only the region, or it would learn who is who.
            window = (4 * region).clamp(max=1)
            trust = 1 if hosts is examples else _ROUGH
            losses["rebuild"] = F.l1_loss(fake[free:], wearing[free:]) / area
            losses["shape"] = trust * shape[worn].mean() + self.outline_weight * shape[plain].mean()
            losses["region"] = self.region_weight * (F.softplus(logits + 2) * (1 - window)).mean() / area
            losses["opacity"] = self.opacity_weight * (alpha * (1 - alpha)).mean() / area
            losses["adversarial"] = self.adversarial_weight * adversarial_loss(
                discriminator(fake * window, variant), True
            )
            yield generator_optimiser, losses
            shown = torch.cat([wearing[worn] * window[worn], fake[plain].detach() * window[plain]])
            yield discriminator_optimiser, {"discriminator": discriminator_loss(discriminator(shown, variant))}

        steps = self.steps or _enough_steps(data, repainted)
        optimisers = [generator_optimiser, discriminator_optimiser]
        return Job(generator, optimisers, step, steps, [encoder, discriminator], flat_then_linear, ema_share=0.05)


def _enough_steps(data: TrainingData, variants: Sequence[str]) -> int:
    """Drawings come with exact outlines, and are learned far sooner than photos."""
    real = sum(len(data.real(variant)) > 0 for variant in variants)
    steps = real * _STEPS_PER_REAL + (len(variants) - real) * _STEPS_PER_DRAWN
    return max(steps, _FEWEST_STEPS_IF_REAL) if real else steps


def _pairs(data: TrainingData, variant: str) -> tuple[Pairs, Pairs]:
    """Pairs whose plain side is real, and pairs whose worn side is. With no real example, drawings serve as both."""
    plain, real, region = data.plain, data.real(variant), data.region(variant)
    if can_paint([Overlay()], variant):
        hosts = Pairs.drawn(plain, variant, region)
    else:
        hosts = Pairs.transplanted(plain, real, region, hosts_wear=False)
    return hosts, Pairs.transplanted(real, plain, region, hosts_wear=True) if len(real) else hosts
