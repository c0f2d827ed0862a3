"""Training a method's generators, and exporting them."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from faceguise import ranks
from faceguise.data.geometry import Crop
from faceguise.data.images import grid, resize_all, write_image
from faceguise.devices import device
from faceguise.errors import TrainingFailed
from faceguise.export.generators import TOLERANCE, OnnxPainter, style_of, write_generator
from faceguise.files import digest
from faceguise.metrics.cost import count_cost
from faceguise.names import PLAIN
from faceguise.progress import say
from faceguise.records import GENERATOR_FILE, WEIGHTS_FILE, Record
from faceguise.synthesis.lessons import Lessons, painted
from faceguise.synthesis.method import Generator, Method, Model, OnPixels
from faceguise.synthesis.painter import Painter
from faceguise.training.loop import History, Run, fit
from faceguise.workflows.quality import Examiner, repeated


def wanted_variants(method: Method, variants: Sequence[str]) -> list[str]:
    if not method.EDITS:
        return [PLAIN]
    return [variant for variant in variants if method.variants is None or variant in method.variants]


def painters_of(method: Method, folder: Path) -> list[Painter]:
    """A method's painters, once its generators are in `folder`."""
    return [*method.painters(), *map(OnnxPainter, sorted(folder.glob(f"*/{GENERATOR_FILE}")))]


def train_model(
    model: Model, examiner: Examiner, run: Run, watch: Callable[[float], None] = lambda score: None
) -> tuple[Generator, History]:
    """Train one generator, and keep the checkpoint with the lowest KID on validation people."""
    scorable = [variant for variant in model.variants if examiner.can_score(variant) and not model.people]

    @torch.no_grad()
    def validate(generator: Generator) -> float:
        images = torch.tensor(examiner.sources().images(), device=device())
        styles = torch.tensor(np.stack([style_of(seed, generator.style_size) for seed in range(len(images))]))
        scores = []
        for variant in scorable:
            index = torch.full((len(images),), model.variants.index(variant), device=device())
            batches = zip(images.split(8), index.split(8), styles.to(device()).split(8), strict=True)
            made = torch.cat([OnPixels(generator)(*batch)[0] for batch in batches])
            scores.append(examiner.quick_kid(made.cpu().numpy(), variant))
        watch(float(np.mean(scores)))
        return float(np.mean(scores))

    return fit(model.build, replace(run, validate=validate if scorable else None))


def train_generators(
    name: str, method: Method, variants: Sequence[str], examiner: Examiner, crop: Crop, folder: Path, run: Run
) -> None:
    """Write a numbered folder per generator: weights, ONNX file, samples and record.

    `run.resume_from` is a folder here.
    """
    lessons = examiner.lessons
    for number, model in enumerate(method.models(lessons, wanted_variants(method, variants))):
        label = f"{name} ({', '.join(model.variants)})"
        # Its name changes with everything that shapes the training, so a stale checkpoint is never resumed.
        key = digest(method.model_dump(), examiner.settings, model.variants, number, run.seed, ranks.world_size())
        resume_from = run.resume_from and run.resume_from / f"{key}.safetensors"
        params = method.model_dump(mode="json") | {"method": name, "seed": run.seed, "size": lessons.size}
        record = Record(
            "generator", label, params, people=model.taught_by.people, shown=lessons.validation_sources.people
        )
        record.details = {"method": name, "drawn": list(model.drawn), "makes": list(model.people), "variants": {}}
        try:
            generator, history = train_model(model, examiner, replace(run, label=label, resume_from=resume_from))
        except TrainingFailed as error:
            say(f"{error} It makes no pool and is not registered.")
            record.details["fault"] = str(error)
        else:
            if ranks.leads():
                with ranks.alone():
                    _export(generator, model, examiner, crop, folder / f"{number:03}", record)
            record.curves = history.curves
            record.metrics |= {"training_s": history.seconds, "best_step": history.best_step}
            say(f"{label}: trained in {history.seconds:.0f} s; step {history.best_step} is kept.")
        if ranks.leads():
            record.save(folder / f"{number:03}")


def _export(generator: Generator, model: Model, examiner: Examiner, crop: Crop, folder: Path, record: Record) -> None:
    lessons = examiner.lessons
    generator.save(folder / WEIGHTS_FILE)
    described = {"method": record.details["method"], "variants": list(model.variants), "people": list(model.people)}
    samples = lessons.training.sample(3).images()
    difference = write_generator(generator, folder / GENERATOR_FILE, crop, samples, **described)
    painter = OnnxPainter(folder / GENERATOR_FILE)
    record.metrics = count_cost(generator, *generator.example()) | {"onnx_difference": difference}
    record.metrics["images_per_s"] = _speed(painter, samples[0], model)
    for variant in model.variants:
        scores = examiner.score([painter], variant, model.people)
        if not difference <= TOLERANCE:
            scores["fault"] = f"its ONNX file differs from PyTorch by {difference:.2f} grey levels"
        if scores["fault"]:
            say(f"{record.name} will not be registered for {variant}: {scores['fault']}.")
        record.details["variants"][variant] = scores
        record.metrics |= {f"{variant}/{name}": scores[name] for name in ("fid", "kid") if name in scores}
    write_image(folder / "samples.png", sample_grid([painter], lessons, model.variants, model.people))


def sample_grid(
    painters: list[Painter], lessons: Lessons, variants: Sequence[str], people: Sequence[str] = ()
) -> np.ndarray:
    """A row of sources, then a row per variant. Validation people come first, as they taught nothing."""
    sources = lessons.training.where(person=people, variant=PLAIN) if people else lessons.validation_sources
    sources = repeated(sources if len(sources) else lessons.plain, 10)
    rows = [sources, *(painted(painters, sources, variant) for variant in variants)]
    return grid([resize_all(row.images(), max(96, sources.size)) for row in rows])


def _speed(painter: OnnxPainter, image: np.ndarray, model: Model) -> float:
    """Images a second on one core."""
    started, count = time.perf_counter(), 0
    while time.perf_counter() - started < 0.1:
        painter.paint(image, np.zeros((5, 2)), model.variants[0], count, next(iter(model.people), ""))
        count += 1
    return count / (time.perf_counter() - started)
