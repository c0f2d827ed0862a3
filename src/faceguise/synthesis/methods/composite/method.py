"""Which variants are cut out and which repainted, and the job that makes one generator of them all."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import BeforeValidator, Field
from torch import Tensor, nn

from faceguise.core.names import variant_name
from faceguise.core.progress import say, summary
from faceguise.faces.store import FaceSet
from faceguise.synthesis.method import Model
from faceguise.synthesis.methods.composite.add_ons import ADD_ONS, USUAL_NAMES, AddOnName
from faceguise.synthesis.methods.composite.composer import Composer
from faceguise.synthesis.methods.composite.lifting import lift, texture_side
from faceguise.synthesis.methods.composite.networks import CompositeGenerator, Discriminator
from faceguise.synthesis.methods.composite.repainting import Repainting
from faceguise.synthesis.training_data import TrainingData
from faceguise.training.loop import Job


def _usual_name(name: object) -> object:
    return USUAL_NAMES.get(variant_name(name), name) if isinstance(name, str) else name


class Composite(Repainting):
    worn_as: dict[str, Annotated[AddOnName, BeforeValidator(_usual_name)] | None] = Field(
        {}, description="By variant: the add-on that it is cut out as, such as helmet: cap. null has it repainted"
    )
    neighbours: int = Field(40, ge=1, le=1000, description="Cut-outs in the nearest poses, among which a seed picks")
    variety: float = Field(1, ge=0, le=5, description="How far a seed changes a cut-out's tint and brightness")

    def models(self, data: TrainingData, variants: Sequence[str]) -> Iterator[Model]:
        if learned := data.variants_to_learn([part for variant in variants for part in self._parts(data, variant)]):
            taught_by = FaceSet.join([data.plain, *map(data.real, learned)])
            drawn = [variant for variant in learned if not len(data.real(variant))]
            yield Model(learned, lambda: self._job(data, learned), taught_by, drawn)

    def networks(self) -> dict[str, tuple[nn.Module, Sequence[Tensor]]]:
        generator = CompositeGenerator(256, 1, self.width)
        discriminator = Discriminator(256, 1, self.width)
        return {
            "generator": (generator, generator.example()),
            "discriminator": (discriminator, generator.example()[:2]),
        }

    def _kind(self, variant: str) -> str | None:
        return (USUAL_NAMES | {variant_name(name): kind for name, kind in self.worn_as.items()}).get(variant)

    def _parts(self, data: TrainingData, variant: str) -> list[str]:
        """Add-ons that are worn together are cut out one by one, if each can be."""
        parts = variant.split("+")
        separable = all(self._kind(part) and data.learnable_as(part) for part in parts)
        return parts if separable else [variant]

    def _job(self, data: TrainingData, variants: Sequence[str]) -> Job:
        kinds = [self._kind(variant) for variant in variants]
        repainted = [variant for variant, kind in zip(variants, kinds, strict=True) if not kind]
        if not any(kinds):
            return self.job_for(CompositeGenerator(data.size, len(variants), self.width), data, variants, repainted)
        composer = self._composer(data, variants, kinds)
        if composer.repainter is None:
            return Job(composer, [], lambda progress: iter(()), steps=0)
        return replace(self.job_for(composer.repainter, data, variants, repainted), product=composer)

    def _composer(self, data: TrainingData, variants: Sequence[str], kinds: Sequence[str | None]) -> Composer:
        lifted = {name: lift(data, name, ADD_ONS[kind]) for name, kind in zip(variants, kinds, strict=True) if kind}
        counts = [len(lifted[variant].cut_outs) if variant in lifted else 0 for variant in variants]
        side = max(texture_side(one.cut_outs) for one in lifted.values())
        composer = Composer(data.size, kinds, counts, side, self.neighbours, self.variety, self.width)
        composer.fitter.fill([cut_out for one in lifted.values() for cut_out in one.cut_outs])
        composer.examples = [example for one in lifted.values() for example in one.examples]
        for variant, one in lifted.items():
            if one.examples:
                say(f"Examples of {variant}: {summary(example.fault for example in one.examples)}.")
        return composer
