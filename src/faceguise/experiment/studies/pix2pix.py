"""The single-photo paper's experiment: one photo per person, with and without its generated variations."""

from typing import ClassVar, Literal

from pydantic import Field

from faceguise.experiment.arms import Arm
from faceguise.experiment.records import Tables
from faceguise.experiment.studies.study import Study, StudyContext, per_person
from faceguise.faces.store import FaceSet
from faceguise.recognition.settings import RecogniserSettings
from faceguise.training.augment import CLASSICAL, Jitter, unchanged

_CPU = RecogniserSettings(model="single_photo_cnn", size=32, width=8, steps=400, rate=0.002, even_light=True)
# Generated images are in register with the probes, but show only one strength of each light.
_JITTER = Jitter(degrees=2, shift=0.02, zoom=0.03, brightness=0.6)


class SinglePhotoStudy(Study):
    PRESETS: ClassVar = {"paper": {"recogniser": {"preset": "single-photo-paper"}}}

    preset: Literal["cpu", "paper"] = Field("cpu", description="Keys written beside it win")
    recogniser: RecogniserSettings = Field(_CPU, description="The paper's CNN")

    def run(self, context: StudyContext) -> Tables:
        photo = per_person(context.enrolled, 1)
        generated = context.pool.where(source_id=list(photo.table.id))
        arms = [
            Arm("single photo", photo, unchanged),
            Arm("classical augmentation", photo, CLASSICAL),
            Arm("the same jitter alone", photo, _JITTER),
            Arm("generated only", generated, _JITTER),
            Arm("photo and generated", FaceSet.join([photo, generated]), _JITTER),
        ]
        return {"Accuracy": [context.score(arm, self.recogniser) for arm in arms]}


STUDY = SinglePhotoStudy
