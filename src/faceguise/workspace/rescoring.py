"""Scoring several generators side by side, on today's validation photos."""

from collections.abc import Callable, Sequence
from pathlib import Path

from faceguise.data.splits import Split
from faceguise.data.store import FaceSet
from faceguise.export.generators import OnnxPainter
from faceguise.metrics.features import QualitySettings
from faceguise.synthesis.lessons import Lessons
from faceguise.workflows.quality import Examiner
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params


def rescore(
    workspace: Workspace, params: Params, files: Sequence[Path], variant: str, unseen: Callable[[str], bool]
) -> list[float] | None:
    """Each file's KID on the validation people who are `unseen`, or None if they are too few."""
    faces = FaceSet.open(workspace.faces)
    painters = [OnnxPainter(file) for file in files]
    # A generator of whole faces makes only the people whom it learned, so their held-out photos are the test.
    shared = [person for person in painters[0].people if all(person in painter.people for painter in painters)]
    fair = faces.table.person.isin(shared) if painters[0].people else faces.table.person.map(unseen)
    lessons = Lessons.of(Split.of(faces[(faces.table.role != "validation") | fair]))
    examiner = Examiner(lessons, params.block("quality", QualitySettings), workspace.scratch / "features")
    if not examiner.can_score(variant):
        return None
    return [examiner.score([painter], variant, shared)["kid"] for painter in painters]
