"""The single-photo paper's experiment: one photo per person, with and without its generated variations."""

from typing import ClassVar, Literal

from pydantic import Field

from faceguise.data.store import FaceSet
from faceguise.recognition.recogniser import RecogniserSettings
from faceguise.studies.study import Bench, Study, Tables, per_person
from faceguise.training.augment import CLASSICAL, Jitter, unchanged
from faceguise.workflows.arms import Arm

_CPU = RecogniserSettings(model="single_photo_cnn", size=32, width=8, steps=400, rate=0.002, even_light=True)
# Generated images are in register with the probes, but show only one strength of each light.
_JITTER = Jitter(degrees=2, shift=0.02, zoom=0.03, brightness=0.6)


class SinglePhotoStudy(Study):
    PRESETS: ClassVar = {"paper": {"recogniser": {"preset": "single-photo-paper"}}}

    preset: Literal["cpu", "paper"] = Field("cpu", description="Keys written beside it win")
    recogniser: RecogniserSettings = Field(_CPU, description="The paper's CNN")

    def run(self, bench: Bench) -> Tables:
        photo = per_person(bench.enrolled, 1)
        generated = bench.pool.where(source_id=list(photo.table.id))
        arms = [
            Arm("single photo", photo, unchanged),
            Arm("classical augmentation", photo, CLASSICAL),
            Arm("the same jitter alone", photo, _JITTER),
            Arm("generated only", generated, _JITTER),
            Arm("photo and generated", FaceSet.join([photo, generated]), _JITTER),
        ]
        return {"Accuracy": [bench.score(arm, self.recogniser) for arm in arms]}


STUDY = SinglePhotoStudy
