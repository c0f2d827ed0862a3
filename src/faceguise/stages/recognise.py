"""Trains and scores the recognisers of one method's arms, or of the controls."""

from faceguise.data.prepare import missed_probes
from faceguise.data.splits import Split
from faceguise.data.store import FaceSet
from faceguise.files import atomic
from faceguise.recognition.recogniser import RecogniserSettings
from faceguise.synthesis.lessons import Lessons
from faceguise.workflows.arms import CONTROLS, control_arm, pool_arm, score_arms
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.pools import pools_by_arm


def run(workspace: Workspace, params: Params, name: str) -> None:
    split = Split.of(FaceSet.open(workspace.faces))
    if name == "controls":
        arms = [control_arm(control, split.gallery, Lessons.of(split), params.variants) for control in CONTROLS]
    else:
        arms = [pool_arm(arm, split.gallery, pool) for arm, pool in pools_by_arm(workspace, name).items()]
    settings = params.block("recogniser", RecogniserSettings)
    with atomic(workspace.output("arms", name)) as draft:
        draft.mkdir()
        (draft / "method").write_text(name)  # a method that made nothing has an output too
        for record in score_arms(arms, split, missed_probes(workspace.faces), settings, params.seed):
            record.save(draft / record.name)
