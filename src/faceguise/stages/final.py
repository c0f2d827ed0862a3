"""Fits the recommended recipe on everyone, donors included."""

from faceguise.data.store import FaceSet
from faceguise.files import atomic, read_json
from faceguise.data.splits import Split
from faceguise.recognition.recogniser import RecogniserSettings
from faceguise.synthesis.lessons import Lessons
from faceguise.workflows.arms import CONTROLS, control_arm, pool_arm
from faceguise.workflows.comparison import choose_arm
from faceguise.workflows.final import fit_final
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.pools import method_of_arm, pools_by_arm
from faceguise.workspace.results import records_of


def run(workspace: Workspace, params: Params, name: str) -> None:
    faces = FaceSet.open(workspace.faces)
    chosen, _ = choose_arm(list(records_of(workspace, params, "arms").values()))
    # Scoring is over, so every real photo counts now, probes too.
    real = faces.where(person=faces.people)
    if chosen in CONTROLS:
        arm = control_arm(chosen, real, Lessons.of(Split.of(faces)), params.variants)
    else:
        arm = pool_arm(chosen, real, pools_by_arm(workspace, method_of_arm(chosen))[chosen])
    settings, crop = params.block("recogniser", RecogniserSettings), read_json(workspace.faces / "about.json")["crop"]
    with atomic(workspace.work / "recogniser") as draft:
        draft.mkdir()
        fit_final(arm, settings, crop, draft, params.seed).save(draft)
