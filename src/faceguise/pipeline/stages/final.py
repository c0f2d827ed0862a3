"""Fits the recommended recipe on everyone, donors included."""

import tempfile
from pathlib import Path

from faceguise.experiment.adaptation import Adapted
from faceguise.experiment.final import fit_final
from faceguise.experiment.outcomes import ADAPTED
from faceguise.faces.detector import load_detector
from faceguise.faces.prepare import FaceSettings, files_by_person
from faceguise.faces.store import FaceSet
from faceguise.files import atomic
from faceguise.recognition.settings import AdaptedArmSettings, RecogniserSettings
from faceguise.training.loop import Run
from faceguise.workspace.inputs import arm_of
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.results import Preparation, comparison_of


def run(workspace: Workspace, params: Params, name: str) -> None:
    faces = FaceSet.open(workspace.faces)
    # Scoring is over, so every real photo counts now, probes too.
    arm = arm_of(workspace, params, comparison_of(workspace, params).shipped, faces.where(person=faces.people))
    settings, crop = params.block("recogniser", RecogniserSettings), Preparation.of(workspace).crop
    detector = load_detector(params.block("faces", FaceSettings).detector).name
    with atomic(workspace.recogniser) as draft, tempfile.TemporaryDirectory() as scratch:
        draft.mkdir()
        adapted = None
        if arm.name.endswith(ADAPTED):
            tuning = params.block("adapt", AdaptedArmSettings)
            lessons = arm_of(
                workspace, params, arm.name, faces
            ).faces  # with strangers' examples, as when it was scored
            adapted = Adapted.fit(settings, tuning, lessons, Run("Adapting", params.seed, large=True), Path(scratch))
            settings = adapted.recogniser
        record = fit_final(arm, settings, crop, detector, files_by_person(workspace.faces), draft, params.seed)
        (adapted.noted_in(record) if adapted else record).save(draft)
