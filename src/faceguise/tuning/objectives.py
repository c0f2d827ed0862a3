"""Scoring one set of parameters on validation people. Lower scores win."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from faceguise.core.fingerprints import fingerprint
from faceguise.core.names import PLAIN
from faceguise.errors import FaceguiseError
from faceguise.experiment.arms import Arm, ArmScorer, pool_arm
from faceguise.experiment.census import is_large_method
from faceguise.experiment.generators import scorable_variants, train_model, wanted_variants
from faceguise.experiment.pools import PoolSettings, in_memory, paint_all
from faceguise.faces.splits import Split
from faceguise.files import digest
from faceguise.recognition.classifier import is_large
from faceguise.recognition.settings import RecogniserSettings
from faceguise.synthesis.method import Method
from faceguise.synthesis.onnx_generator import OnnxPainter, write_generator
from faceguise.training.loop import Run
from faceguise.tuning.settings import Range, SweepSettings
from faceguise.workspace.inputs import arm_of, evaluator_of, method_of
from faceguise.workspace.keys import files_key, method_key
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.results import Preparation, comparison_of, split_of

RECOGNISER = "recogniser"
CHECKS = 5  # validations of each generator, at which a trial may be pruned
Watch = Callable[[float], None]
Values = dict[str, Any]  # for the keys of a sweep's space


@dataclass(frozen=True)
class Objective:
    workspace: Workspace
    params: Params
    name: str
    sweep: SweepSettings

    @property
    def block(self) -> str:
        return RECOGNISER if self.name == RECOGNISER else f"methods.{self.name}"

    @property
    def measure(self) -> str:
        return "validation_error" if self.name == RECOGNISER or self.sweep.objective == "accuracy" else "kid"

    @cached_property
    def split(self) -> Split:
        """It holds no enrolled person's probes, so no trial can see one."""
        return split_of(self.workspace).probing("validation")

    @cached_property
    def arm(self) -> Arm:
        """What a recogniser is tuned on."""
        name = self.sweep.arm or comparison_of(self.workspace, self.params).shipped
        return arm_of(self.workspace, self.params, name, self.split.gallery)

    def params_with(self, values: Values) -> Params:
        return self.params.changed({f"{self.block}.{key}": value for key, value in values.items()})

    def settings(self, values: Values) -> Method | RecogniserSettings:
        if self.name == RECOGNISER:
            return self.params_with(values).block(RECOGNISER, RecogniserSettings)
        return method_of(self.workspace, self.params_with(values), self.name)

    def is_large(self) -> bool:
        settings = self.settings({})
        return is_large_method(settings) if isinstance(settings, Method) else is_large(settings)

    def check_space(self) -> None:
        """Refuse a misspelt key or an impossible value."""
        for key, options in self.sweep.space.items():
            values = [options.low, options.high] if isinstance(options, Range) else options
            try:
                for value in values:
                    self.settings({key: value})
            except FaceguiseError as error:
                raise FaceguiseError(f"sweeps.{self.name} can't be run. {error}") from None

    def obstacle(self) -> str:
        """Why the photos give this sweep nothing to score, if they don't."""
        settings = self.settings({})
        if isinstance(settings, Method) and self.measure == "kid":
            validation = evaluator_of(self.workspace, self.params, "validation")
            models = settings.models(validation.data, wanted_variants(settings, self.params.variants))
            possible = any(scorable_variants(model, validation) for model in models)
        else:
            possible = (self.split.probes.table.variant != PLAIN).any()
        if possible:
            return ""
        return (
            f"A sweep of {self.name} has nothing to score: it needs a network to train, and validation people "
            "with photos of a variant. Raise split.validation, or give roles in photos.csv."
        )

    def key(self) -> str:
        """A hash of all that shapes a trial's score, but for the values that the trial draws."""
        fixed = self.params_with(dict.fromkeys(self.sweep.space))
        parts = [Preparation.of(self.workspace).hash, fingerprint(__name__), self.sweep.model_dump(exclude={"trials"})]
        parts += [fixed.get(key) for key in (self.block, "seed", "variants", "quality")]
        if self.name == RECOGNISER:  # the arm's images follow from the methods, the filter and the review
            parts += [self.arm.name, self.arm.faces.digest()]
        else:
            parts += [method_key(self.workspace, self.params, self.name)]
        if self.measure != "kid":
            parts += [fixed.get(RECOGNISER), fixed.get("pool"), files_key(self.workspace, self.params.get(RECOGNISER))]
        return digest(parts)

    def __call__(self, values: Values, watch: Watch) -> float:
        params, settings = self.params_with(values), self.settings(values)
        if isinstance(settings, RecogniserSettings):
            return self._error(self.arm, params, watch)
        validation, variants = (
            evaluator_of(self.workspace, params, "validation"),
            wanted_variants(settings, params.variants),
        )
        run = Run(self.name, params.seed, validations=CHECKS, large=is_large_method(settings))
        painters, kids = settings.painters(), []
        with tempfile.TemporaryDirectory() as scratch:
            for number, model in enumerate(settings.models(validation.data, variants)):
                generator, history = train_model(model, validation, run, watch)
                kids += [] if history.best_score is None else [history.best_score]
                if self.measure != "kid":
                    path, samples = Path(scratch, f"{number}.onnx"), self.split.sources.sample(3).images()
                    write_generator(
                        generator, path, "box", samples, variants=list(model.variants), people=list(model.people)
                    )
                    painters.append(OnnxPainter(path))
        if self.measure == "kid":
            return float(np.mean(kids))
        gallery = self.split.gallery
        images = paint_all(painters, gallery, variants, params.block("pool", PoolSettings), params.seed)
        return self._error(pool_arm(self.name, gallery, in_memory(images, gallery)), params, lambda error: None)

    def _error(self, arm: Arm, params: Params, watch: Watch) -> float:
        """The share of probes named wrongly, with each variant and `plain` counting equally. Watched seed by seed."""
        scorer, seeds = ArmScorer(self.split, params.block(RECOGNISER, RecogniserSettings), params.seed), []
        for task in scorer.tasks(arm):
            seeds.append(task.call())
            record = scorer.record(arm, seeds)
            accuracy = record.probes.assign(correct=record.correct.mean(0)).groupby("variant").correct.mean()
            watch(error := 1 - float(accuracy.mean()))
        return error
