"""Training a recogniser on each recipe of training data, and scoring it on real probes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from faceguise.core.devices import most_workers
from faceguise.core.names import PLAIN
from faceguise.core.parallel import Task, run_tasks
from faceguise.experiment.outcomes import PATCH
from faceguise.experiment.pools import PoolSettings, in_memory, paint_all
from faceguise.experiment.records import ArmDetails, ArmRecord
from faceguise.faces.splits import PROBE_COLUMNS, Split
from faceguise.faces.store import FaceSet
from faceguise.files import seed_from
from faceguise.recognition.classifier import fills_cores
from faceguise.recognition.embedders import embedder_name
from faceguise.recognition.recogniser import Recogniser, fit_with_gallery
from faceguise.recognition.settings import RecogniserSettings
from faceguise.synthesis.regions import FlatPatch
from faceguise.synthesis.training_data import TrainingData
from faceguise.training.augment import CLASSICAL, POOL_JITTER, Augment, erase_lightly_jittered, unchanged
from faceguise.training.loop import History, Run

Fit = Callable[[FaceSet, RecogniserSettings, Run, Augment], Recogniser]
_AUGMENTS: dict[str, Augment] = {
    "none": unchanged,
    "jitter": POOL_JITTER,
    "classical": CLASSICAL,
    "erasing": erase_lightly_jittered,
}


@dataclass(frozen=True)
class Arm:
    name: str
    faces: FaceSet
    augment: Augment = POOL_JITTER

    def same_recipe(self, other: Arm) -> bool:
        return self.augment == other.augment and self.faces.table.id.equals(other.faces.table.id)


def control_arm(name: str, real: FaceSet, data: TrainingData, variants: Sequence[str]) -> Arm:
    """The patch gets the pools' jitter, so that only the images differ. Erasing does better with a lighter one."""
    if name != PATCH:
        return Arm(name, real, _AUGMENTS[name])
    patch = FlatPatch({variant: data.region(variant) for variant in variants})
    patched = paint_all([patch], real.where(variant=PLAIN), variants, PoolSettings(per_photo=1), seed=0)
    return Arm(name, FaceSet.join([real, in_memory(patched, real)]))


def pool_arm(name: str, real: FaceSet, pool: FaceSet) -> Arm:
    return Arm(name, FaceSet.join([real, pool.where(person=real.people)]))


@dataclass(frozen=True)
class SeedResult:
    correct: list[int]  # for each probe in which a face was found
    history: History = field(default_factory=History)
    cost: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class ArmScorer:
    split: Split
    settings: RecogniserSettings
    seed: int
    fit: Fit = fit_with_gallery

    def score(self, arm: Arm) -> ArmRecord:
        return self.record(arm, run_tasks(self.tasks(arm), f"Scoring {arm.name}", most_workers()))

    def tasks(self, arm: Arm) -> list[Task[SeedResult]]:
        """One per seed. A pretrained embedder is not trained, so it has one seed."""
        seeds = 1 if self.settings.pretrained else self.settings.seeds
        multithreaded = fills_cores(self.settings)
        return [Task(partial(self.score_seed, arm, turn), multithreaded=multithreaded) for turn in range(seeds)]

    def score_seed(self, arm: Arm, turn: int) -> SeedResult:
        if not len(self.split.probes):
            return SeedResult([])
        run = Run(f"Recogniser for {arm.name}, seed {turn}", seed_from(self.seed, turn))
        recogniser = self.fit(arm.faces, self.settings, run, arm.augment)
        named, _ = recogniser.test(self.split.probes)
        return SeedResult(named.astype(int).tolist(), recogniser.history, recogniser.cost)

    def record(self, arm: Arm, seeds: Sequence[SeedResult]) -> ArmRecord:
        """It keeps each probe's outcome, so that arms can be compared in pairs."""
        probes = pd.concat([self.split.probes.table[PROBE_COLUMNS], self.split.missed])
        wrong = [0] * len(self.split.missed)  # a probe in which no face was found, whatever the arm
        details = ArmDetails(
            probes=probes.to_dict("list"),
            correct=[seed.correct + wrong for seed in seeds],
            variants=sorted(set(arm.faces.table.variant) - {PLAIN}),
            embedder=embedder_name(self.settings.embedder) if self.settings.pretrained else None,
        )
        params = self.settings.model_dump() | {"arm": arm.name, "images": len(arm.faces), "seed": self.seed}
        record = ArmRecord("recogniser", arm.name, params, people=arm.faces.people, details=details)
        for turn, seed in enumerate(seeds):
            record.curves |= {f"seed {turn}/{name}": curve for name, curve in seed.history.curves.items()}
            record.metrics |= seed.cost | {"training_s": seed.history.seconds}
        for (role, variant), rows in probes.groupby(["role", "variant"]).indices.items():
            part = "test" if role == "enrolled" else "validation"
            record.metrics[f"{part}_accuracy/{variant}"] = float(np.mean(record.correct[:, rows]))
        return record
