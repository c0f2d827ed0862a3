"""Scoring one set of parameters on validation people. Lower scores win."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from faceguise.data.prepare import missed_probes
from faceguise.data.splits import Split
from faceguise.errors import FaceguiseError
from faceguise.export.generators import OnnxPainter, write_generator
from faceguise.names import PLAIN
from faceguise.recognition.recogniser import RecogniserSettings
from faceguise.synthesis.lessons import Lessons
from faceguise.synthesis.method import Method
from faceguise.training.loop import Run
from faceguise.tuning.settings import SweepSettings
from faceguise.workflows.arms import Arm, pool_arm, score_arm
from faceguise.workflows.comparison import validation_score
from faceguise.workflows.generators import train_model, wanted_variants
from faceguise.workflows.pools import PoolSettings, in_memory, paint_all
from faceguise.workspace.inputs import arm_of, examiner_of, method_of, recommended_arm, split_of
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params

RECOGNISER = "recogniser"
CHECKS = 5  # validations of each generator, at which a trial may be pruned
Watch = Callable[[float], None]


@dataclass(frozen=True)
class Objective:
    workspace: Workspace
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
        """It holds no test probes, so no trial can see one."""
        split = split_of(self.workspace)
        return replace(split, test_probes=split.test_probes[:0])

    def settings(self, params: Params) -> Method | RecogniserSettings:
        if self.name == RECOGNISER:
            return params.block(RECOGNISER, RecogniserSettings)
        return method_of(self.workspace, params, self.name)

    def check(self, params: Params) -> None:
        examiner, settings = examiner_of(self.workspace, params), self.settings(params)
        if isinstance(settings, Method) and self.measure == "kid":
            models = settings.models(examiner.lessons, wanted_variants(settings, params.variants))
            possible = any(examiner.can_score(variant) for model in models for variant in model.variants)
        else:
            possible = (self.split.validation_probes.table.variant != PLAIN).any()
        if not possible:
            raise FaceguiseError(
                f"A sweep of {self.name} has nothing to score: it needs a network to train, and validation people "
                "with photos of a variant. Raise split.validation, or give roles in photos.csv."
            )

    def __call__(self, params: Params, watch: Watch) -> float:
        settings = self.settings(params)
        if isinstance(settings, RecogniserSettings):
            name = self.sweep.arm or recommended_arm(self.workspace, params)
            arm = arm_of(self.workspace, name, self.split.gallery, Lessons.of(self.split), params.variants)
            return self._error(arm, params, watch)
        examiner, painters, scores = examiner_of(self.workspace, params), settings.painters(), []
        with tempfile.TemporaryDirectory() as scratch:
            variants = wanted_variants(settings, params.variants)
            for number, model in enumerate(settings.models(examiner.lessons, variants)):
                generator, history = train_model(
                    model, examiner, Run(self.name, params.seed, validations=CHECKS), watch
                )
                scores += [] if history.best_score is None else [history.best_score]
                if self.measure != "kid":
                    path, samples = Path(scratch, f"{number}.onnx"), self.split.sources.sample(3).images()
                    write_generator(
                        generator, path, "box", samples, variants=list(model.variants), people=list(model.people)
                    )
                    painters.append(OnnxPainter(path))
        if self.measure == "kid":
            return float(np.mean(scores))
        gallery = self.split.gallery
        pool = in_memory(
            paint_all(painters, gallery, variants, params.block("pool", PoolSettings), params.seed), gallery
        )
        return self._error(pool_arm(self.name, gallery, pool), params, lambda error: None)

    def _error(self, arm: Arm, params: Params, watch: Watch) -> float:
        """One minus the report's validation score, seed by seed."""
        settings, errors = params.block(RECOGNISER, RecogniserSettings), []
        missed = missed_probes(self.workspace.faces).query("role == 'validation'")
        for turn in range(1 if settings.pretrained else settings.seeds):
            record = score_arm(arm, self.split, missed, settings.model_copy(update={"seeds": 1}), params.seed + turn)
            errors.append(1 - (validation_score(record) or 0))
            watch(float(np.mean(errors)))
        return float(np.mean(errors))
