"""What stages and sweeps read from a workspace."""

from collections.abc import Sequence

from faceguise.data.splits import Split
from faceguise.data.store import FaceSet
from faceguise.errors import FaceguiseError
from faceguise.metrics.features import QualitySettings
from faceguise.synthesis.lessons import Lessons
from faceguise.synthesis.method import Method, method_class
from faceguise.workflows.arms import CONTROLS, Arm, control_arm, pool_arm
from faceguise.workflows.comparison import choose_arm
from faceguise.workflows.quality import Examiner
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.pools import method_of_arm, pools_by_arm
from faceguise.workspace.results import records_of


def split_of(workspace: Workspace) -> Split:
    return Split.of(FaceSet.open(workspace.faces))


def method_of(workspace: Workspace, params: Params, name: str) -> Method:
    return params.block(f"methods.{name}", method_class(name, workspace.root / "methods"))


def examiner_of(workspace: Workspace, params: Params) -> Examiner:
    settings = params.block("quality", QualitySettings)
    return Examiner(Lessons.of(split_of(workspace)), settings, workspace.scratch / "features")


def recommended_arm(workspace: Workspace, params: Params) -> str:
    return choose_arm(list(records_of(workspace, params, "arms").values()))[0]


def arm_of(workspace: Workspace, name: str, real: FaceSet, lessons: Lessons, variants: Sequence[str]) -> Arm:
    if name in CONTROLS:
        return control_arm(name, real, lessons, variants)
    if name not in (pools := pools_by_arm(workspace, method_of_arm(name))):
        raise FaceguiseError(f"There is no arm {name!r}. The report lists them.")
    return pool_arm(name, real, pools[name])
