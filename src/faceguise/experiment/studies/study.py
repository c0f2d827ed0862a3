"""What a paper's experiment gets, and what it returns: titled tables."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from faceguise.core.names import PLAIN
from faceguise.core.settings import Settings
from faceguise.core.tables import markdown_table, percent
from faceguise.errors import FaceguiseError
from faceguise.experiment.arms import Arm, ArmScorer
from faceguise.experiment.quality import Evaluator
from faceguise.experiment.records import Row, StudyRecord, Tables
from faceguise.faces.detector import MTCNN
from faceguise.faces.splits import Split
from faceguise.faces.store import FaceSet
from faceguise.metrics.intervals import accuracy_interval
from faceguise.recognition.recogniser import fit_recogniser
from faceguise.recognition.settings import RecogniserSettings

STUDIES = ("cyclegan", "pix2pix", "mask_autoencoder", "dcgan")


class Study(Settings):
    """Named after the method whose generators and pool it examines."""

    def run(self, context: StudyContext) -> Tables:
        raise NotImplementedError


def study_class(name: str) -> type[Study]:
    if name not in STUDIES:
        raise FaceguiseError(f"There is no study {name!r}. Choose from {', '.join(STUDIES)}.")
    return importlib.import_module(f"faceguise.experiment.studies.{name}").STUDY


@dataclass(frozen=True)
class StudyContext:
    split: Split  # with enrolled people's probes only
    protocol: str
    evaluator: Evaluator
    pool: FaceSet
    verdicts: dict[str, bool]
    generators: Path
    seed: int
    out: Path
    detector: str = MTCNN
    metrics: dict[str, float] = field(default_factory=dict)

    @property
    def enrolled(self) -> FaceSet:
        """Enrolled people's plain training photos."""
        return self.split.gallery.where(role="enrolled")

    def accuracy(self, name: str, correct: np.ndarray, people: Sequence[str]) -> str:
        """Note an accuracy as a metric, and return it as a table cell."""
        if not len(people):
            return "not measured"
        interval = accuracy_interval(correct, np.array(people))
        self.metrics[name] = interval.mean
        return percent(interval)

    def score(self, arm: Arm, settings: RecogniserSettings) -> Row:
        """Accuracy on enrolled people's real probes."""
        if not len(arm.faces):
            return {"Arm": arm.name, "Variants": "not run: no images"}
        record = ArmScorer(self.split, settings, self.seed, fit_recogniser).score(arm)
        probes, correct = record.probes, record.correct
        groups = {"Variants": probes.variant != PLAIN, "Plain": probes.variant == PLAIN}
        return {"Arm": arm.name, "Images": len(arm.faces)} | {
            title: self.accuracy(f"{arm.name}/{title.lower()}", correct[:, rows], list(probes.person[rows]))
            for title, rows in groups.items()
        }

    def record(self, name: str, study: Study) -> StudyRecord:
        if not len(self.split.probes):
            raise FaceguiseError("A study needs probes: enrolled people with photos beyond their training ones.")
        if not len(self.pool):
            raise FaceguiseError(
                f"{name} made no images, so there is nothing to study. See its train stage's messages."
            )
        tables = study.run(self)
        params = study.model_dump(mode="json") | {"protocol": self.protocol, "seed": self.seed}
        return StudyRecord("study", name, params, self.metrics, people=self.split.training.people, details=tables)


def per_person(faces: FaceSet, count: int) -> FaceSet:
    """At most `count` of each person's faces, drawn at random."""
    shuffled = faces[np.random.default_rng(0).permutation(len(faces))]
    return shuffled[shuffled.table.groupby("person").cumcount() < count]


def as_markdown(record: StudyRecord) -> str:
    tables = (f"## {title}\n\n{markdown_table(rows)}\n" for title, rows in record.details.items() if rows)
    return f"# {record.name}, under the {record.params['protocol']} protocol\n\n" + "\n".join(tables)
