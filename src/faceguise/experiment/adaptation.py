"""Arms in which the pretrained embedder is tuned on an arm's images before they form its gallery."""

from dataclasses import dataclass, replace
from pathlib import Path

from faceguise.core.records import EMBEDDER_FILE
from faceguise.experiment.records import ArmRecord
from faceguise.faces.store import FaceSet
from faceguise.recognition.embedders import embedder_name
from faceguise.recognition.finetuning import Lessons, fine_tune
from faceguise.recognition.settings import RecogniserSettings, TuningSettings
from faceguise.recognition.tunable import load_tunable
from faceguise.training.loop import History, Run


@dataclass(frozen=True)
class Adapted:
    """A tuned embedder, and how it came about."""

    path: Path
    original: RecogniserSettings
    tuning: TuningSettings
    faces: FaceSet
    history: History

    @classmethod
    def fit(
        cls, original: RecogniserSettings, tuning: TuningSettings, faces: FaceSet, run: Run, folder: Path
    ) -> Adapted:
        network = load_tunable(original.embedder)
        history = fine_tune(network, Lessons.of(faces, network), tuning, run)
        network.write(path := folder / EMBEDDER_FILE)
        return cls(path, original, tuning, faces, history)

    @property
    def recogniser(self) -> RecogniserSettings:
        embedder = self.original.embedder.model_copy(update={"source": str(self.path)})
        return self.original.model_copy(update={"embedder": embedder})

    def noted_in(self, record: ArmRecord) -> ArmRecord:
        """The record of a recogniser that used it, with the tuning added."""
        return replace(
            record,
            params=record.params | self.original.model_dump() | {"adapt": self.tuning.model_dump()},
            metrics=record.metrics | {"training_s": self.history.seconds},
            curves=self.history.curves,
            people=self.faces.people,
            details=record.details.model_copy(update={"embedder": f"{embedder_name(self.original.embedder)}, adapted"}),
        )
