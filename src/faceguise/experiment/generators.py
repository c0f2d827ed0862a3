"""Training one generator, exporting it, and measuring it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from faceguise.core import ranks
from faceguise.core.devices import device, torch_threads
from faceguise.core.names import PLAIN
from faceguise.core.progress import say
from faceguise.core.records import GENERATOR_FILE, WEIGHTS_FILE
from faceguise.errors import TrainingFailed
from faceguise.experiment.quality import QUICK_SAMPLES, Evaluator
from faceguise.experiment.records import GeneratorDetails, GeneratorRecord, LearnedVariant
from faceguise.experiment.samples import write_examples
from faceguise.faces.geometry import TYPICAL_LANDMARKS, Crop
from faceguise.faces.store import FaceSet
from faceguise.filtering.edits import edit_strengths
from faceguise.metrics.cost import count_cost
from faceguise.metrics.intervals import Estimate
from faceguise.photos.images import grid, resize_all, write_image
from faceguise.synthesis.method import Generator, Method, Model, OnPixels
from faceguise.synthesis.onnx_generator import TOLERANCE, OnnxPainter, style_of, write_generator
from faceguise.synthesis.painter import Painter
from faceguise.synthesis.training_data import TrainingData, painted
from faceguise.training.loop import History, Run, fit

COLLAPSED = 0.15  # results that vary less than this share of their sources ignore their input
SHOWN = 10  # faces in a row of samples


def wanted_variants(method: Method, variants: Sequence[str]) -> list[str]:
    if not method.EDITS:
        return [PLAIN]
    return [variant for variant in variants if method.variants is None or variant in method.variants]


def scorable_variants(model: Model, validation: Evaluator) -> list[str]:
    return [variant for variant in model.variants if validation.can_score(variant) and not model.people]


def train_model(
    model: Model, validation: Evaluator, run: Run, watch: Callable[[float], None] = lambda score: None
) -> tuple[Generator, History]:
    """Train one generator, and check its KID on validation people as it goes."""
    scorable = scorable_variants(model, validation)

    @torch.no_grad()
    def kid(generator: Generator, variant: str) -> Estimate:
        sources = validation.sources(variant)
        images = torch.tensor(sources.images(), device=device())
        index = torch.full((len(images),), model.variants.index(variant), device=device())
        styles = torch.tensor(np.stack([style_of(seed, generator.style_size) for seed in range(len(images))]))
        batches = zip(images.split(8), index.split(8), styles.to(device()).split(8), strict=True)
        made = torch.cat([OnPixels(generator)(*batch)[0] for batch in batches])
        return validation.kid(FaceSet.of(made.cpu().numpy(), sources.table), variant)

    def validate(generator: Generator) -> Estimate:
        score = Estimate.mean([kid(generator, variant) for variant in scorable])
        watch(score.value)
        return score

    return fit(model.build, replace(run, validate=validate if scorable else None))


@dataclass(frozen=True)
class GeneratorTrainer:
    """Trains the models of one method."""

    name: str
    method: Method
    validation: Evaluator
    enrolled: Evaluator
    crop: Crop

    def train(self, model: Model, run: Run, folder: Path) -> None:
        """Write the generator's weights, ONNX file, samples and record."""
        record = self._record(model, run.seed)
        try:
            generator, history = train_model(model, self.validation, replace(run, label=record.name))
        except TrainingFailed as error:
            say(f"{error} It makes no pool and is not registered.")
            record.details.fault = str(error)
            if ranks.leads():
                record.save(folder)
            return
        if not ranks.leads():
            return
        with ranks.alone(), torch_threads(1):
            self._export(generator, model, folder, record, run.seed)
        on_real_photos = not all(map(self.validation.is_simulated, scorable_variants(model, self.validation)))
        record.details.validation_chose = on_real_photos and history.best_step < history.step
        record.params |= {"size": generator.size, "steps": history.step}
        record.curves = history.curves
        record.metrics |= {"training_s": history.seconds, "best_step": history.best_step}
        record.save(folder)
        kept = f"; step {history.best_step} is kept" if history.step else ""
        say(f"{record.name}: trained in {history.seconds:.0f} s{kept}.")

    def _record(self, model: Model, seed: int) -> GeneratorRecord:
        table = model.taught_by.table
        details = GeneratorDetails(
            method=self.name,
            drawn=list(model.drawn),
            makes=list(model.people),
            photos=len(table),
            stranger_photos=int((table.person == "").sum()),
        )
        return GeneratorRecord(
            "generator",
            f"{self.name} ({', '.join(model.variants)})",
            self.method.model_dump(mode="json")
            | {"method": self.name, "seed": seed, "crop_size": self.enrolled.data.size},
            people=model.taught_by.people,
            donors=model.taught_by[table.variant != PLAIN].people,
            shown=self._test_faces(model).people,
            details=details,
        )

    def _test_faces(self, model: Model) -> FaceSet:
        """Plain faces to try it on: validation people's if there are any, since it has not seen them."""
        data = self.enrolled.data
        if model.people:
            return data.training.where(person=model.people, variant=PLAIN).sample(QUICK_SAMPLES)
        enough = len(self.validation.plain.people) > 1
        return (self.validation.plain if enough else data.plain).sample(QUICK_SAMPLES)

    def _export(self, generator: Generator, model: Model, folder: Path, record: GeneratorRecord, seed: int) -> None:
        faces = self._test_faces(model)
        generator.save(folder / WEIGHTS_FILE)
        described = {"method": self.name, "variants": list(model.variants), "people": list(model.people)}
        difference = write_generator(generator, folder / GENERATOR_FILE, self.crop, faces[:3].images(), **described)
        painter = OnnxPainter(folder / GENERATOR_FILE)
        record.metrics = count_cost(generator, *generator.example())
        record.metrics |= {"onnx_difference": difference, "images_per_s": _speed(painter, faces[:1].images()[0], model)}

        evaluator = self.enrolled.among(model.people) if model.people else self.enrolled
        for variant in model.variants:
            quality = evaluator.quality(evaluator.paint([painter], variant, seed), variant)
            learned = inspect(painter, variant, faces, evaluator.data).model_copy(update=quality.model_dump())
            if not difference <= TOLERANCE:
                learned.fault = f"its ONNX file differs from PyTorch by {difference:.2f} grey levels"
            record.details.variants[variant] = learned
            record.metrics |= learned.metrics(variant)
        record.details.examples = write_examples(generator.examples, folder)
        shown = faces.sample(SHOWN)
        rows = [shown, *(painted([painter], shown, variant) for variant in model.variants)]
        write_image(folder / "samples.png", grid([resize_all(row.images(), max(96, shown.size)) for row in rows]))


def inspect(painter: Painter, variant: str, faces: FaceSet, data: TrainingData) -> LearnedVariant:
    """How much a painter changes its input, and whether it ignores it."""
    made = painted([painter], faces, variant)
    edit = None if variant == PLAIN else float(np.median(edit_strengths(faces, made, data.region(variant))))
    before, after = (resize_all(some.images(), 16).astype(float).std(0).mean() for some in (faces, made))
    collapsed = after < COLLAPSED * before
    return LearnedVariant(edit=edit, fault="it has collapsed: all its images are alike" if collapsed else "")


def _speed(painter: OnnxPainter, image: np.ndarray, model: Model) -> float:
    """Images a second on one core."""
    started, count = time.perf_counter(), 0
    while time.perf_counter() - started < 0.1:
        painter.paint(image, TYPICAL_LANDMARKS * len(image), model.variants[0], count, next(iter(model.people), ""))
        count += 1
    return count / (time.perf_counter() - started)
