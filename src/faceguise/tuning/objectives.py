"""Scoring one set of parameters on validation people. Lower scores win."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from faceguise.core.fingerprints import fingerprint
from faceguise.core.names import PLAIN
from faceguise.core.settings import Settings
from faceguise.errors import FaceguiseError
from faceguise.experiment.arms import Arm, ArmScorer, pool_arm
from faceguise.experiment.census import gmac_of, is_large_method
from faceguise.experiment.generators import scorable_variants, train_model, wanted_variants
from faceguise.experiment.pools import PoolSettings, in_memory, paint_all
from faceguise.experiment.records import ArmRecord
from faceguise.faces.splits import Split
from faceguise.files import digest
from faceguise.recognition.classifier import is_large
from faceguise.recognition.settings import AdaptedArmSettings, RecogniserSettings
from faceguise.synthesis.method import Method
from faceguise.synthesis.onnx_generator import OnnxPainter, write_generator
from faceguise.training.loop import Run
from faceguise.tuning.settings import Range, SweepSettings
from faceguise.workspace.adapted_arms import score_adapted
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
class Objective(ABC):
    workspace: Workspace
    params: Params
    name: str
    sweep: SweepSettings

    NEEDS: ClassVar = ""  # a stage whose results the trials read

    @property
    def block(self) -> str:
        return self.name

    @property
    def measure(self) -> str:
        return "validation_error"

    @cached_property
    def split(self) -> Split:
        """It holds no enrolled person's probes, so no trial can see one."""
        return split_of(self.workspace).probing("validation")

    def params_with(self, values: Values) -> Params:
        return self.params.changed({f"{self.block}.{key}": value for key, value in values.items()})

    @abstractmethod
    def settings(self, values: Values) -> Settings: ...

    @abstractmethod
    def __call__(self, values: Values, watch: Watch) -> float: ...

    @abstractmethod
    def _inputs(self) -> list[Any]:
        """What shapes its scores, besides the faces and its own block."""

    def gmac(self, values: Values) -> float:
        return 0

    def is_large(self) -> bool:
        return False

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
        if self._can_score():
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
        if self.measure != "kid":
            parts += [fixed.get(RECOGNISER), fixed.get("pool"), files_key(self.workspace, self.params.get(RECOGNISER))]
        return digest(parts, self._inputs())

    def _can_score(self) -> bool:
        return bool((self.split.probes.table.variant != PLAIN).any())

    def _error(self, arm: Arm, params: Params, watch: Watch) -> float:
        """Watched seed by seed."""
        scorer, seeds = ArmScorer(self.split, params.block(RECOGNISER, RecogniserSettings), params.seed), []
        for task in scorer.tasks(arm):
            seeds.append(task.call())
            watch(error := _error_of(scorer.record(arm, seeds)))
        return error


class RecogniserObjective(Objective):
    NEEDS = "report"

    @cached_property
    def arm(self) -> Arm:
        name = self.sweep.arm or comparison_of(self.workspace, self.params).shipped
        return arm_of(self.workspace, self.params, name, self.split.gallery)

    def settings(self, values: Values) -> RecogniserSettings:
        return self.params_with(values).block(self.block, RecogniserSettings)

    def gmac(self, values: Values) -> float:
        return gmac_of(self.settings(values))

    def is_large(self) -> bool:
        return is_large(self.settings({}))

    def __call__(self, values: Values, watch: Watch) -> float:
        return self._error(self.arm, self.params_with(values), watch)

    def _inputs(self) -> list[Any]:
        """The arm's images follow from the methods, the filter and the review."""
        return [self.arm.name, self.arm.faces.digest()]


class AdaptationObjective(Objective):
    """Tuning leaves the embedder's cost as it is, and is scored only when it is over."""

    NEEDS = "filter"

    def settings(self, values: Values) -> AdaptedArmSettings:
        settings = self.params_with(values).block(self.block, AdaptedArmSettings)
        if not settings.arm or "arm" in values:
            raise FaceguiseError("It needs the one arm to tune on in adapt.arm.")
        return settings

    def __call__(self, values: Values, watch: Watch) -> float:
        params = self.params_with(values)
        run = Run("Adapting", params.seed)
        with tempfile.TemporaryDirectory() as scratch:
            record = score_adapted(self.workspace, params, params.get("adapt.arm"), self.split, run, Path(scratch))
        return _error_of(record)

    def _inputs(self) -> list[Any]:
        return [arm_of(self.workspace, self.params, self.params.get("adapt.arm"), self.split.training).faces.digest()]


class GeneratorObjective(Objective):
    @property
    def block(self) -> str:
        return f"methods.{self.name}"

    @property
    def measure(self) -> str:
        return super().measure if self.sweep.objective == "accuracy" else "kid"

    def settings(self, values: Values) -> Method:
        return method_of(self.workspace, self.params_with(values), self.name)

    def gmac(self, values: Values) -> float:
        return gmac_of(self.settings(values))

    def is_large(self) -> bool:
        return is_large_method(self.settings({}))

    def __call__(self, values: Values, watch: Watch) -> float:
        params, method = self.params_with(values), self.settings(values)
        validation = evaluator_of(self.workspace, params, "validation")
        variants = wanted_variants(method, params.variants)
        run = Run(self.name, params.seed, validations=CHECKS, large=is_large_method(method))
        painters, kids = method.painters(), []
        with tempfile.TemporaryDirectory() as scratch:
            for number, model in enumerate(method.models(validation.data, variants)):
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

    def _inputs(self) -> list[Any]:
        return [method_key(self.workspace, self.params, self.name)]

    def _can_score(self) -> bool:
        if self.measure != "kid":
            return super()._can_score()
        method, validation = self.settings({}), evaluator_of(self.workspace, self.params, "validation")
        models = method.models(validation.data, wanted_variants(method, self.params.variants))
        return any(scorable_variants(model, validation) for model in models)


def objective_of(workspace: Workspace, params: Params, name: str, sweep: SweepSettings) -> Objective:
    kinds: dict[str, type[Objective]] = {RECOGNISER: RecogniserObjective, "adapt": AdaptationObjective}
    return kinds.get(name, GeneratorObjective)(workspace, params, name, sweep)


def _error_of(record: ArmRecord) -> float:
    """The share of probes named wrongly, with each variant and `plain` counting equally."""
    accuracy = record.probes.assign(correct=record.correct.mean(0)).groupby("variant").correct.mean()
    return 1 - float(accuracy.mean())
