"""Fits the recommended recipe on everyone, donors included."""

from faceguise.experiment.final import fit_final
from faceguise.faces.detector import load_detector
from faceguise.faces.prepare import FaceSettings, files_by_person
from faceguise.faces.store import FaceSet
from faceguise.files import atomic
from faceguise.recognition.settings import RecogniserSettings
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
    with atomic(workspace.recogniser) as draft:
        draft.mkdir()
        fit_final(arm, settings, crop, detector, files_by_person(workspace.faces), draft, params.seed).save(draft)
