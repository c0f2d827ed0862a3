"""Fits the recommended recipe on everyone, donors included."""

from faceguise.data.splits import Split
from faceguise.data.store import FaceSet
from faceguise.files import atomic, read_json
from faceguise.recognition.recogniser import RecogniserSettings
from faceguise.synthesis.lessons import Lessons
from faceguise.workflows.final import fit_final
from faceguise.workspace.inputs import arm_of, recommended_arm
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params


def run(workspace: Workspace, params: Params, name: str) -> None:
    faces = FaceSet.open(workspace.faces)
    # Scoring is over, so every real photo counts now, probes too.
    real = faces.where(person=faces.people)
    arm = arm_of(workspace, recommended_arm(workspace, params), real, Lessons.of(Split.of(faces)), params.variants)
    settings, crop = params.block("recogniser", RecogniserSettings), read_json(workspace.faces / "about.json")["crop"]
    with atomic(workspace.work / "recogniser") as draft:
        draft.mkdir()
        fit_final(arm, settings, crop, draft, params.seed).save(draft)
