"""What a paper's experiment gets, and what it returns: titled tables."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from faceguise.data.splits import Split
from faceguise.data.store import FaceSet
from faceguise.errors import FaceguiseError
from faceguise.metrics.intervals import mean_with_interval
from faceguise.names import PLAIN
from faceguise.recognition.recogniser import RecogniserSettings
from faceguise.records import Record
from faceguise.settings import Settings
from faceguise.tables import markdown_table, percent
from faceguise.workflows.arms import Arm, score_arm
from faceguise.workflows.quality import Examiner

STUDIES = ("cyclegan", "pix2pix", "mask_autoencoder", "dcgan")
Row = dict[str, Any]
Tables = dict[str, list[Row]]


class Study(Settings):
    """Named after the method whose generators and pool it examines."""

    def run(self, bench: "Bench") -> Tables:
        raise NotImplementedError


def study_class(name: str) -> type[Study]:
    if name not in STUDIES:
        raise FaceguiseError(f"There is no study {name!r}. Choose from {', '.join(STUDIES)}.")
    return importlib.import_module(f"faceguise.studies.{name}").STUDY


@dataclass(frozen=True)
class Bench:
    split: Split
    missed: pd.DataFrame
    protocol: str
    examiner: Examiner
    pool: FaceSet
    verdicts: dict[str, bool]
    generators: Path
    seed: int
    out: Path
    metrics: dict[str, float] = field(default_factory=dict)

    @property
    def enrolled(self) -> FaceSet:
        """Enrolled people's plain training photos."""
        return self.split.gallery.where(role="enrolled")

    def accuracy(self, name: str, correct: np.ndarray, people: Sequence[str]) -> str:
        """Note an accuracy as a metric, and return it as a table cell."""
        if not len(people):
            return "not measured"
        interval = mean_with_interval(correct, np.array(people))
        self.metrics[name] = interval["mean"]
        return percent(interval)

    def score(self, arm: Arm, settings: RecogniserSettings) -> Row:
        """Accuracy on enrolled people's real probes."""
        if not len(arm.faces):
            return {"Arm": arm.name, "Variants": "not run: no images"}
        split = Split(self.split.training, self.split.validation_probes[:0], self.split.test_probes)
        details = score_arm(arm, split, self.missed[self.missed.role == "enrolled"], settings, self.seed).details
        probes, correct = pd.DataFrame(details["probes"]), np.array(details["correct"])
        groups = {"Variants": probes.variant != PLAIN, "Plain": probes.variant == PLAIN}
        return {"Arm": arm.name, "Images": len(arm.faces)} | {
            title: self.accuracy(f"{arm.name}/{title.lower()}", correct[:, rows], list(probes.person[rows]))
            for title, rows in groups.items()
        }

    def record(self, name: str, study: Study) -> Record:
        if not len(self.split.test_probes):
            raise FaceguiseError("A study needs probes: enrolled people with photos beyond their training ones.")
        if not len(self.pool):
            raise FaceguiseError(
                f"{name} made no images, so there is nothing to study. See its train stage's messages."
            )
        tables = study.run(self)
        params = study.model_dump(mode="json") | {"protocol": self.protocol, "seed": self.seed}
        return Record("study", name, params, self.metrics, people=self.split.training.people, details=tables)


def per_person(faces: FaceSet, count: int) -> FaceSet:
    """At most `count` of each person's faces, drawn at random."""
    shuffled = faces[np.random.default_rng(0).permutation(len(faces))]
    return shuffled[shuffled.table.groupby("person").cumcount() < count]


def as_markdown(record: Record) -> str:
    tables = (f"## {title}\n\n{markdown_table(rows)}\n" for title, rows in record.details.items() if rows)
    return f"# {record.name}, under the {record.params['protocol']} protocol\n\n" + "\n".join(tables)
