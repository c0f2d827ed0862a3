"""The experiment's objects, built from a workspace's parameters and results."""

from dataclasses import replace
from typing import Literal

from faceguise.errors import FaceguiseError
from faceguise.experiment.arms import Arm, control_arm, pool_arm
from faceguise.experiment.census import is_large_method
from faceguise.experiment.outcomes import ADAPTED, CONTROLS
from faceguise.experiment.quality import Evaluator
from faceguise.faces.store import FaceSet
from faceguise.metrics.features import QualitySettings
from faceguise.recognition.classifier import is_large
from faceguise.recognition.settings import RecogniserSettings
from faceguise.synthesis.method import Method, method_class
from faceguise.synthesis.training_data import TrainingData
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.results import method_of_arm, pools_by_arm, split_of


def method_of(workspace: Workspace, params: Params, name: str) -> Method:
    return params.block(f"methods.{name}", method_class(name, workspace.method_file(name).parent))


def trains_large_network(workspace: Workspace, params: Params, stage: str, name: str) -> bool:
    if stage == "train":
        return is_large_method(method_of(workspace, params, name))
    blocks = {"filter": "filter.judge", "recognise": "recogniser"}
    return stage in blocks and is_large(params.block(blocks[stage], RecogniserSettings))


def evaluator_of(workspace: Workspace, params: Params, role: Literal["validation", "enrolled"]) -> Evaluator:
    settings = params.block("quality", QualitySettings)
    return Evaluator.of(split_of(workspace), role, settings, workspace.scratch / "features")


def arm_of(workspace: Workspace, params: Params, name: str, real: FaceSet) -> Arm:
    """The images of the recipe called `name`, for the people in `real`."""
    if name.endswith(ADAPTED):
        return replace(arm_of(workspace, params, name.removesuffix(ADAPTED), real), name=name)
    if name in CONTROLS:
        return control_arm(name, real, TrainingData.of(split_of(workspace)), params.variants)
    if name not in (pools := pools_by_arm(workspace, method_of_arm(name))):
        raise FaceguiseError(f"There is no arm {name!r}. The report lists them.")
    return pool_arm(name, real, pools[name])
