"""What several stages read."""

from faceguise.data.splits import Split
from faceguise.data.store import FaceSet
from faceguise.metrics.features import QualitySettings
from faceguise.synthesis.lessons import Lessons
from faceguise.synthesis.method import Method, method_class
from faceguise.workflows.quality import Examiner
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params


def split_of(workspace: Workspace) -> Split:
    return Split.of(FaceSet.open(workspace.faces))


def method_of(workspace: Workspace, params: Params, name: str) -> Method:
    return params.block(f"methods.{name}", method_class(name, workspace.root / "methods"))


def examiner_of(workspace: Workspace, params: Params) -> Examiner:
    settings = params.block("quality", QualitySettings)
    return Examiner(Lessons.of(split_of(workspace)), settings, workspace.scratch / "features")
