"""Training a recogniser on each recipe of training data, and scoring it on real probes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from faceguise.data.splits import Split
from faceguise.data.store import FaceSet
from faceguise.files import seed_from
from faceguise.names import PLAIN
from faceguise.recognition.recogniser import Augment, RecogniserSettings, fit_recogniser
from faceguise.records import Record
from faceguise.synthesis.lessons import Lessons
from faceguise.synthesis.regions import FlatPatch
from faceguise.training.augment import CLASSICAL, LIGHT, erase_lightly_jittered, unchanged
from faceguise.training.loop import Run
from faceguise.workflows.pools import PoolSettings, in_memory, paint_all

CONTROLS = ("none", "classical", "erasing", "patch")
PROBE_COLUMNS = ["source", "person", "variant", "role"]


@dataclass(frozen=True)
class Arm:
    name: str
    faces: FaceSet
    augment: Augment = LIGHT


def control_arm(name: str, real: FaceSet, lessons: Lessons, variants: Sequence[str]) -> Arm:
    """Erasing and the patch get the same light jitter as generated images, so that only the images differ."""
    if name == "patch":
        patch = FlatPatch({variant: lessons.region(variant) for variant in variants})
        patched = paint_all([patch], real.where(variant=PLAIN), variants, PoolSettings(per_photo=1), seed=0)
        return Arm(name, FaceSet.join([real, in_memory(patched, real)]))
    augments: dict[str, Augment] = {"none": unchanged, "classical": CLASSICAL, "erasing": erase_lightly_jittered}
    return Arm(name, real, augments[name])


def pool_arm(name: str, real: FaceSet, pool: FaceSet) -> Arm:
    return Arm(name, FaceSet.join([real, pool.where(person=real.people)]))


def score_arms(
    arms: Sequence[Arm], split: Split, missed: pd.DataFrame, settings: RecogniserSettings, seed: int
) -> list[Record]:
    """Where a filter removed nothing, two arms are the same, and one training serves both."""
    records: list[Record] = []
    for arm in arms:
        same = (
            record
            for other, record in zip(arms, records, strict=False)
            if other.augment == arm.augment and other.faces.table.id.equals(arm.faces.table.id)
        )
        record = next(same, None) or score_arm(arm, split, missed, settings, seed)
        records.append(replace(record, name=arm.name, params=record.params | {"arm": arm.name}))
    return records


def score_arm(arm: Arm, split: Split, missed: pd.DataFrame, settings: RecogniserSettings, seed: int) -> Record:
    """One recogniser per seed. The record keeps each probe's outcome, so that arms can be compared in pairs."""
    params = settings.model_dump() | {"arm": arm.name, "images": len(arm.faces), "seed": seed}
    record = Record("recogniser", arm.name, params, people=arm.faces.people)
    found = FaceSet.join([split.validation_probes, split.test_probes])
    if not len(found):
        return record
    # A probe in which no face was found counts as wrong, whatever the arm.
    probes = pd.concat([found.table[PROBE_COLUMNS], missed[missed.person.isin(split.gallery.people)]])
    enrolled = split.gallery.where(role="enrolled").people
    correct, confidence = [], []
    for turn in range(1 if settings.pretrained else settings.seeds):
        run = Run(f"Recogniser for {arm.name}, seed {turn}", seed_from(seed, turn))
        recogniser = fit_recogniser(arm.faces, settings, run, arm.augment)
        outcomes = zip(
            recogniser.judge(split.validation_probes), recogniser.judge(split.test_probes, enrolled), strict=True
        )
        named, chances = (np.concatenate([*parts, np.zeros(len(probes) - len(found))]) for parts in outcomes)
        correct.append(named.astype(int).tolist())
        confidence.append(chances.round(4).tolist())
        record.curves |= {f"seed {turn}/{name}": curve for name, curve in recogniser.history.curves.items()}
        record.metrics |= recogniser.cost | {"training_s": recogniser.history.seconds}
    record.details = {"probes": probes.to_dict("list"), "correct": correct, "confidence": confidence}
    for (role, variant), rows in probes.groupby(["role", "variant"]).indices.items():
        part = "test" if role == "enrolled" else "validation"
        record.metrics[f"{part}_accuracy/{variant}"] = float(np.mean(np.array(correct)[:, rows]))
    return record
